export const count = (number: number, noun: string) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const compact = (number: number) =>
  new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format(number);

export function duration(seconds: number): string {
  if (seconds < 60) return `${+seconds.toFixed(seconds < 1 ? 3 : 1)} s`;
  if (seconds < 3600) return `${+(seconds / 60).toFixed(1)} min`;
  return seconds < 172_800 ? `${+(seconds / 3600).toFixed(1)} h` : `${+(seconds / 86_400).toFixed(1)} days`;
}

// Times stay in UTC, as in every file and command.
export const clock = (time: string) => time.slice(11, 19);
export const moment = (time: string) => `${time.slice(0, 10)} ${clock(time)}`;
export const secondsBetween = (from: string, to: string) => (Date.parse(to) - Date.parse(from)) / 1000;
export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
