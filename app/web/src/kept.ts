import { useState } from "react";

/** State that belongs to the browser's tab, and so outlasts its page and a reload. */
export function useKept<T>(name: string, initial: T): [T, (value: T) => void] {
  const key = `rejoinder.kept.${name}`;
  const [value, setValue] = useState<T>(() => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? initial);
  const keep = (changed: T) => {
    sessionStorage.setItem(key, JSON.stringify(changed));
    setValue(changed);
  };
  return [value, keep];
}
