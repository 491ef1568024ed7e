import type { Secrets } from '@weir/config';
import { parseExpression } from './parser.ts';
import { ExpressionError, type Syntax } from './syntax.ts';

/** Puts the literals back that `concealKeys` took out of `text`. They are only ever in the tree, which no error quotes. */
export function withSecrets(text: string, syntax: Syntax, secrets: Secrets): Syntax {
  const restore = (part: Syntax): Syntax => {
    if (part.kind === 'call') return { ...part, args: part.args.map(restore) };
    if (part.kind === 'cast') return { ...part, operand: restore(part.operand) };
    if (part.kind === 'member') return { ...part, of: restore(part.of) };
    const source = part.kind === 'name' && part.isVariable ? secrets[part.name] : undefined;
    if (source === undefined) return part;
    try {
      return { ...parseExpression(source), at: part.at };
    } catch {
      throw new ExpressionError(
        text,
        part.at,
        'This literal, which may be a key and so is not shown, is not valid',
      );
    }
  };
  return restore(syntax);
}
