// Dates as RFC 9110 has them. `Date.parse` will not do: it reads one form as local time, and takes `0` for a year.

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const TIME = String.raw`(?<hour>[01]\d|2[0-3]):(?<minute>[0-5]\d):(?<second>[0-5]\d|60)`;
/** Some clients write the zone as mail does, which leaves no doubt about the time that they mean. */
const ZONE = String.raw`(?:GMT|UTC|(?<sign>[+-])(?<zoneHours>\d\d)(?<zoneMinutes>[0-5]\d))`;
const FORMS = [
  String.raw`[a-z]{3,9}, (?<day>\d\d?)[ -](?<month>[a-z]{3})[ -](?<year>\d\d|\d{4}) ${TIME} ${ZONE}`,
  String.raw`[a-z]{3} (?<month>[a-z]{3})  ?(?<day>\d\d?) ${TIME} (?<year>\d{4})`,
].map((form) => new RegExp(`^${form}$`, 'i'));

/** Epoch milliseconds, or undefined if the text is not a date. A year of two digits is at most 50 years after `now`. */
export function parseHttpDate(text: string | undefined, now: number = Date.now()): number | undefined {
  const parts = text === undefined ? undefined : FORMS.map((form) => form.exec(text)?.groups).find(Boolean);
  if (!parts) return undefined;
  const number = (name: string): number => Number(parts[name] ?? 0);
  const latestYear = new Date(now).getUTCFullYear() + 50;
  const year = parts.year!.length === 4 ? number('year') : latestYear - ((latestYear - number('year')) % 100);
  const month = MONTHS.indexOf(parts.month!.toLowerCase());
  const date = new Date(0);
  date.setUTCFullYear(year, month, number('day'));
  if (date.getUTCMonth() !== month) return undefined;
  const zoneMinutes = (parts.sign === '-' ? -1 : 1) * (60 * number('zoneHours') + number('zoneMinutes'));
  return date.setUTCHours(number('hour'), number('minute') - zoneMinutes, number('second'));
}
