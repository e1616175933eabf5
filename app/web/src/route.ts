import { useSyncExternalStore } from "react";

export const link = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join("/")}`;

/** An id can come again, so the time goes with it. */
export const eventLink = ({ id, time }: { id: string; time: string }) => link("event", id, time);

/** A rule's steps for a key, or all of them, opened at a time. */
export const storyLink = (rule: string, key: string | null, time?: string) =>
  link("sessions", rule, key ?? "", ...(time ? [time] : []));

export function go(...parts: string[]) {
  location.hash = link(...parts);
}

function subscribe(changed: () => void) {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

export function useRoute(): string[] {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  try {
    return hash.slice(2).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}
