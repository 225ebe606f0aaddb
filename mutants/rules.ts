import { parseAst } from 'rolldown/parseAst';

/** A bug that replaces the expression in [start, end) of a file. */
export interface Mutant {
  readonly file: string;
  readonly start: number;
  readonly end: number;
  readonly replacement: string;
  readonly rule: string;
}

interface Node {
  readonly type: string;
  readonly start: number;
  readonly end: number;
  readonly operator?: string;
  readonly left?: Node;
  readonly right?: Node;
  readonly test?: Node | null;
  readonly callee?: Node;
  readonly argument?: Node;
  readonly expression?: Node;
}

const BOUNDARIES: Record<string, string> = { '<': '<=', '<=': '<', '>': '>=', '>=': '>' };
const EXTREMES: Record<string, string> = { 'Math.min': 'Math.max', 'Math.max': 'Math.min' };
/** These calls change no answer that a well-formed call gets. */
const IGNORED_CALLEES = /^assert|^invalid|^check(Limit|Options)$|Error$|\b(counters|metrics)\b/;

/** Every mutant that the rules find in a TypeScript source. */
export function mutantsIn(file: string, source: string): Mutant[] {
  const found: Mutant[] = [];
  const text = (node: Node): string => source.slice(node.start, node.end);
  const add = ({ start, end }: Node, rule: string, replacement: string): void => {
    found.push({ file, start, end, rule, replacement });
  };
  const isIgnored = ({ type, callee }: Node): boolean =>
    type === 'ThrowStatement' || (callee !== undefined && IGNORED_CALLEES.test(text(callee)));
  const visit = (value: unknown): void => {
    if (typeof value !== 'object' || value === null) return;
    const node = value as Node;
    const { type, operator = '', left, right, test, callee, expression } = node;
    if (isIgnored(node)) return;
    if (type === 'IfStatement' && /^\s*\)\s*\{?\s*throw invalid/.test(source.slice(test!.end))) return;
    if (type === 'IfStatement' || type === 'ConditionalExpression') add(test!, 'negate', `!(${text(test!)})`);
    if (type === 'LogicalExpression' && operator !== '??')
      for (const side of [left!, right!]) add(node, 'drop a side', text(side));
    if (type === 'BinaryExpression' && operator in BOUNDARIES)
      add(node, 'move a boundary', `(${text(left!)}) ${BOUNDARIES[operator]} (${text(right!)})`);
    if (callee && text(callee) in EXTREMES)
      add(node, 'swap min and max', EXTREMES[text(callee)] + source.slice(callee.end, node.end));
    if (type === 'ExpressionStatement') {
      const call = expression!.type === 'AwaitExpression' ? expression!.argument! : expression!;
      if (call.type === 'CallExpression' && call.callee!.type !== 'Super' && !isIgnored(call)) {
        add(expression!, 'delete a call', 'undefined');
        if (call !== expression) add(expression!, 'delete an await', text(call));
      }
    }
    Object.values(node).forEach(visit);
  };
  visit(parseAst(source, { lang: 'ts' }));
  return found;
}
