import { CircleAlert, LogOut, Moon, Sun } from "lucide-react";
import { type ComponentType, useEffect, useLayoutEffect, useState, useSyncExternalStore } from "react";
import { hasToken, keepToken, useApi } from "./api";
import { DraftProvider, useDraft } from "./draft";
import { Editor } from "./pages/Editor";
import { Event } from "./pages/Event";
import { Objects } from "./pages/Objects";
import { Overview } from "./pages/Overview";
import { Responses } from "./pages/Responses";
import { Rules } from "./pages/Rules";
import { Sessions } from "./pages/Sessions";
import { Tests } from "./pages/Tests";
import { Versions } from "./pages/Versions";
import { IconButton } from "./parts/controls";
import { DraftBar } from "./parts/DraftBar";
import { Findings } from "./parts/Findings";
import { Boundary, Empty, Failure, Notice, Waiting } from "./parts/states";
import { link, useRoute } from "./route";
import type { Access } from "./types";

type Page = [path: string, title: string, page: ComponentType<{ route: string[] }>];

const PAGES: Page[] = [
  ["", "Overview", Overview],
  ["rules", "Rules", Rules],
  ["editor", "Pattern editor", Editor],
  ["tests", "Tests", Tests],
  ["responses", "Responses", Responses],
  ["sessions", "Sessions", Sessions],
  ["objects", "Objects and actions", Objects],
  ["versions", "Versions", Versions],
];
const UNLISTED: Page[] = [["event", "Event", Event]];
const OF_THE_FILES = ["rules", "editor", "tests"];

export function App() {
  const access = useApi<Access>("access");
  if (access.error?.status === 401) return <SignIn refused={hasToken()} retry={access.refetch} />;
  if (access.error) return <Failure error={access.error} />;
  if (!access.data) return <Waiting />;
  return (
    <DraftProvider access={access.data}>
      <Shell />
    </DraftProvider>
  );
}

function Shell() {
  const draft = useDraft();
  const [path = "", ...route] = useRoute();
  const [, title, Page] = [...PAGES, ...UNLISTED].find((page) => page[0] === path) ?? [];
  useEffect(() => {
    document.title = `${title ?? "Not found"} · ${draft.outline.name} · Rejoinder`;
  }, [title, draft.outline.name]);
  return (
    <>
      <button className="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the content
      </button>
      <header className="top">
        <a className="brand" href={link()}>
          <img src="icon.svg" alt="Rejoinder" />
          <span>{draft.outline.name}</span>
        </a>
        <nav aria-label="Pages">
          {PAGES.map(([to, name]) => (
            <a key={to} href={link(to)} aria-current={to === path ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        {draft.access.role === "editor" ? <DraftBar /> : <span className="badge">Viewer</span>}
        <ThemeSwitch />
        {hasToken() && <IconButton icon={LogOut} label="Sign out" onClick={signOut} />}
      </header>
      {draft.trouble && (
        <Notice tone="error">
          {draft.trouble.message}
          {draft.trouble.status === 401 && <button onClick={signOut}>Sign in again</button>}
          {draft.trouble.status > 401 && draft.undo && <button onClick={draft.undo}>Undo the last edit</button>}
        </Notice>
      )}
      <main tabIndex={-1}>
        <Boundary key={path}>
          {!draft.outline.is_readable && OF_THE_FILES.includes(path) ? (
            <Empty icon={CircleAlert} title="A file of the application cannot be read">
              <Findings findings={draft.outline.findings} placed />
              Mend it on disk, and this page comes back.
            </Empty>
          ) : Page ? (
            <Page route={route} />
          ) : (
            <Empty title="There is no such page">Choose one above.</Empty>
          )}
        </Boundary>
      </main>
    </>
  );
}

function signOut() {
  keepToken(null);
  location.reload();
}

const DARK_SYSTEM = matchMedia("(prefers-color-scheme: dark)");

function followSystem(changed: () => void) {
  DARK_SYSTEM.addEventListener("change", changed);
  return () => DARK_SYSTEM.removeEventListener("change", changed);
}

function ThemeSwitch() {
  const [chosen, setChosen] = useState(localStorage.getItem("rejoinder.theme"));
  const isSystemDark = useSyncExternalStore(followSystem, () => DARK_SYSTEM.matches);
  const isDark = chosen ? chosen === "dark" : isSystemDark;
  useLayoutEffect(() => {
    if (!chosen) return;
    document.documentElement.dataset.theme = chosen;
    localStorage.setItem("rejoinder.theme", chosen);
  }, [chosen]);
  const other = isDark ? "light" : "dark";
  return <IconButton icon={isDark ? Sun : Moon} label={`Use the ${other} theme`} onClick={() => setChosen(other)} />;
}

function SignIn({ refused, retry }: { refused: boolean; retry: () => void }) {
  const signIn = (form: FormData) => {
    keepToken(
      String(form.get("token"))
        .trim()
        .replace(/[^ -~]/g, "?"),
    ); // a header holds only ASCII
    retry();
  };
  return (
    <form className="card sign-in stack" action={signIn}>
      <img src="icon.svg" alt="" width={40} />
      <h1>Sign in to Rejoinder</h1>
      <label className="field">
        <span>Token</span>
        <input name="token" type="password" required autoFocus autoComplete="current-password" />
      </label>
      {refused && <Notice tone="error">That token is not known.</Notice>}
      <p className="quiet">Whoever runs this console has the tokens.</p>
      <button className="primary">Sign in</button>
    </form>
  );
}
