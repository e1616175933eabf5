// What a page shows in place of its content: nothing yet, nothing at all, or a failure.

import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Inbox, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";

export function Empty({
  icon: Icon = Inbox,
  title,
  children,
}: {
  icon?: LucideIcon;
  title: string;
  children?: ReactNode;
}) {
  return (
    <div className="empty">
      <Icon size={28} aria-hidden />
      <h2>{title}</h2>
      <div>{children}</div>
    </div>
  );
}

export function Waiting({ children = "Loading…" }: { children?: ReactNode }) {
  return (
    <div className="waiting" role="status">
      <LoaderCircle size={16} aria-hidden /> {children}
    </div>
  );
}

/** Messages put names between backticks. */
export function Words({ text }: { text: string }) {
  return text.split(/`([^`]*)`/).map((part, n) => (n % 2 ? <code key={n}>{part}</code> : part));
}

export function Notice({ tone = "info", children }: { tone?: "info" | "warning" | "error"; children: ReactNode }) {
  const Icon = { info: Info, warning: TriangleAlert, error: CircleAlert }[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "error" ? "alert" : "status"}>
      <Icon size={16} aria-hidden />
      <div>{typeof children === "string" ? <Words text={children} /> : children}</div>
    </div>
  );
}

export function Failure({ error, children }: { error: Error; children?: ReactNode }) {
  return (
    <Empty icon={CircleAlert} title="That did not work">
      <p role="alert">
        <Words text={error.message} />
      </p>
      {children}
    </Empty>
  );
}

interface LoadedProps<T> {
  query: UseQueryResult<T, Error>;
  waiting?: string;
  children: (data: T) => ReactNode;
}

export function Loaded<T>({ query, waiting, children }: LoadedProps<T>) {
  if (query.error) {
    return (
      <Failure error={query.error}>
        <button onClick={() => query.refetch()}>Try again</button>
      </Failure>
    );
  }
  if (query.data === undefined) return <Waiting>{waiting}</Waiting>;
  // An answer that is being worked out again, or that belongs to the question before, is not shown as the present one.
  return query.isPlaceholderData || (waiting && query.isFetching) ? <Waiting>{waiting}</Waiting> : children(query.data);
}

/** A page that breaks must not take the navigation and the Save button with it. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};
  static getDerivedStateFromError = (error: Error) => ({ error });
  render() {
    return this.state.error ? <Failure error={this.state.error} /> : this.props.children;
  }
}
