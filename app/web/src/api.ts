import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useRef } from "react";

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

const TOKEN = "rejoinder.token";

export function keepToken(token: string | null) {
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** A `long` may exceed what a JavaScript number holds, and would then show as another id. */
function keepDigits(_: string, value: unknown, context?: { source?: string }) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
  return isRounded ? context!.source : value;
}

/** A GET, or with a body a POST. */
export async function call<T>(path: string, body?: unknown, patience?: number): Promise<T> {
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(`api/${path}`, {
    method: body === undefined ? "GET" : "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
    signal: patience ? AbortSignal.timeout(patience) : undefined,
  }).catch(() => {
    throw new ApiError("The console's server does not answer. Is it still running?", 0);
  });
  const text = await response.text();
  if (response.ok) return JSON.parse(text, keepDigits);
  const isOurs = response.headers.get("Content-Type")?.includes("json");
  throw new ApiError(isOurs ? JSON.parse(text).detail : `The server answered ${response.status}.`, response.status);
}

interface Options {
  body?: unknown;
  /** Milliseconds between requests; more while they are slow. */
  every?: number;
  /** Milliseconds after which a server that has not answered counts as gone. */
  patience?: number;
  enabled?: boolean;
  /** Shows the last answer while the next is on its way. */
  smooth?: boolean;
  /** Asks again when this changes. */
  stamp?: unknown;
}

export function useApi<T>(path: string, { body, every, patience, enabled, smooth, stamp }: Options = {}) {
  const took = useRef(0);
  return useQuery<T, ApiError>({
    queryKey: [path, body, stamp],
    queryFn: () => {
      const began = performance.now();
      return call<T>(path, body, patience).finally(() => (took.current = performance.now() - began));
    },
    refetchInterval: () => every !== undefined && Math.max(every, Math.min(4 * took.current, patience ?? Infinity)),
    enabled,
    placeholderData: smooth ? keepPreviousData : undefined,
  });
}

export const withQuery = (path: string, query: Record<string, string | number | boolean | undefined>) =>
  `${path}?${new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]])))}`;
