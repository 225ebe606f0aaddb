/** Text that is already safe to put in a page. */
export class Markup {
  constructor(readonly text: string) {}
}

export type Fragment = Markup | string | number | false | undefined | readonly Fragment[];

function render(content: Fragment): string {
  if (content instanceof Markup) return content.text;
  if (content === false || content === undefined) return '';
  if (typeof content === 'object') return content.map(render).join('');
  if (typeof content === 'number') return String(Math.round(content * 10) / 10);
  return content.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Escapes all that is put into it, other than markup. Numbers are rounded to a tenth, as suits coordinates. */
export function markup(parts: TemplateStringsArray, ...contents: readonly Fragment[]): Markup {
  return new Markup(parts.map((part, index) => part + render(contents[index])).join(''));
}

/** JSON that cannot end the script element that holds it. */
export function embedJson(value: unknown): Markup {
  return new Markup(JSON.stringify(value).replaceAll('<', '\\u003c'));
}
