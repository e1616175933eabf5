import { X } from "lucide-react";
import { useId } from "react";
import { IconButton, Picker } from "../parts/controls";
import { TypedInput } from "../rules/TypedInput";
import type { Value } from "../types";
import { asList, asMapping, put, unlessEmpty } from "../values";
import { type Form, TextInput } from "./form";

const DAYS = ["mon-fri", "weekend", "daily", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const single = (list: Value[]) => (list.length === 1 ? list[0] : list);

export function CalendarForm({ form }: { form: Form }) {
  const zones = useId();
  const hours = asMapping(form.value.hours);
  const holidays = form.value.holidays === undefined ? [] : [form.value.holidays].flat();
  const setHours = (days: string, spans: Value | undefined, tag?: string) =>
    form.set("hours", unlessEmpty(put(hours, days, spans)), tag);
  const setHolidays = (changed: Value[], tag?: string) => form.set("holidays", unlessEmpty(changed), tag);
  return (
    <>
      {form.field(
        "zone",
        "Zone",
        <TextInput
          label="Zone"
          list={zones}
          value={form.value.zone}
          onChange={(to) => form.set("zone", to, "typed")}
        />,
        "The hours follow its wall clock.",
      )}
      <datalist id={zones}>
        {Intl.supportedValuesOf("timeZone").map((zone) => (
          <option key={zone} value={zone} />
        ))}
      </datalist>
      {form.field(
        "hours",
        "Working hours",
        <>
          {Object.entries(hours).map(([days, spans]) => (
            <div key={days} className="pair">
              <span>{days}</span>
              <div className="row">
                <TypedInput
                  field={{ name: `Hours of ${days}`, type: "list<string>", required: true }}
                  value={spans}
                  onChange={(typed) => setHours(days, single(asList(typed)), days)}
                />
                <IconButton icon={X} label={`Remove ${days}`} onClick={() => setHours(days, undefined)} />
              </div>
            </div>
          ))}
          <Picker
            label="Add days"
            groups={{ Days: DAYS.filter((days) => !(days in hours)) }}
            onPick={(days) => setHours(days, "09:00-17:00")}
          />
        </>,
        "Spans such as 09:00-12:00, 13:00-17:00, or closed. Without any, Monday to Friday count in full.",
      )}
      {form.field(
        "holidays",
        "Holidays",
        <>
          {holidays.map((holiday, n) => (
            <div key={n} className="row">
              <TextInput
                label={`Holiday ${n + 1}`}
                value={holiday}
                onChange={(text) => setHolidays(holidays.with(n, text ?? ""), String(n))}
              />
              <IconButton
                icon={X}
                label={`Remove holiday ${n + 1}`}
                onClick={() => setHolidays(holidays.toSpliced(n, 1))}
              />
            </div>
          ))}
          <button type="button" className="add" onClick={() => setHolidays([...holidays, "01-01"])}>
            + Add a holiday
          </button>
        </>,
        "A date such as 2026-12-24, one of every year such as 12-24, or a country such as DE or US-CA.",
      )}
      {form.text("description", "Description", "What it is for")}
    </>
  );
}
