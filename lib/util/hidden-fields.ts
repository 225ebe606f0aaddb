/**
 * Describes a field that `Object.entries` and a structured clone would pass over, although reading it gives a value:
 * one that is named by a symbol, is inherited, or is a getter of the object's class. Methods do not count.
 */
export function hiddenFieldOf(object: object): string | undefined {
  const symbol = Object.getOwnPropertySymbols(object).find((one) => ({}).propertyIsEnumerable.call(object, one));
  if (symbol) return `the key ${String(symbol)}`;
  for (
    let parent: unknown = Object.getPrototypeOf(object);
    parent && parent !== Object.prototype;
    parent = Object.getPrototypeOf(parent)
  ) {
    for (const [name, field] of Object.entries(Object.getOwnPropertyDescriptors(parent))) {
      if (name !== '__proto__' && typeof field.value !== 'function') return `the inherited field ${name}`;
    }
  }
  return undefined;
}
