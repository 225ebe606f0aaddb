/** The type and subtype of a `Content-Type`, in lower case. */
export function mediaTypeOf(header: string | undefined): string {
  return (header ?? '').split(';', 1)[0]!.trim().toLowerCase();
}

/** The offer that `Accept` likes best, the earlier on a tie. The most specific range that matches gives the weight. */
export function negotiate(accept: string | undefined, offers: readonly string[]): string | undefined {
  if (!accept) return offers[0];
  const ranges = accept.split(',').map((range) => ({
    type: mediaTypeOf(range),
    weight: Number(/;[ \t]?q=([\d.]+)/i.exec(range)?.[1] ?? 1),
  }));
  let best: { offer: string; weight: number; vagueness: number } | undefined;
  for (const offer of offers) {
    const forms = [offer, `${offer.split('/', 1)[0]}/*`, '*/*', '*'];
    const vagueness = forms.findIndex((form) => ranges.some(({ type }) => type === form));
    const weight = ranges.find(({ type }) => type === forms[vagueness])?.weight ?? 0;
    const isBetter = !best || weight > best.weight || (weight === best.weight && vagueness < best.vagueness);
    if (weight > 0 && isBetter) best = { offer, weight, vagueness };
  }
  return best?.offer;
}
