import { type ColumnType, parseColumnType } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { readHex, readInterval, readNumber, startsAmount } from './literals.ts';
import type { Syntax } from './syntax.ts';
import { TokenStream } from './tokens.ts';
import { BOOLEAN, DATE, STRING, TIMESTAMP, TIMESTAMP_NTZ } from './types.ts';

/** Everything that walks the tree recurses, so its depth is bounded here. */
const MAX_DEPTH = 100;

const COMPARISONS = new Map(
  Object.entries({ '=': '=', '==': '=', '<>': '<>', '!=': '<>', '<': '<', '<=': '<=', '>': '>', '>=': '>=' }),
).set('<=>', '<=>');
const TYPED_LITERALS = new Map([
  ['date', DATE],
  ['timestamp', TIMESTAMP],
  ['timestamp_ntz', TIMESTAMP_NTZ],
]);
const RESERVED = new Set(['and', 'or', 'when', 'then', 'else']);
const CLOCK_KEYWORDS = new Set(['current_date', 'current_timestamp']);

/** Text in double quotes is a string, unless it is one of `quotedNames`. */
export function parseExpression(text: string, quotedNames: readonly string[] = []): Syntax {
  const tokens = new TokenStream(text);
  const syntax = new Parser(tokens, quotedNames).expression();
  if (tokens.peek().kind !== 'end') throw tokens.unexpected('an operator or the end');
  return syntax;
}

function call(at: number, name: string, ...args: Syntax[]): Syntax {
  return { kind: 'call', at, name, args };
}

/** Recursive descent, from the loosest operator to the tightest. */
class Parser {
  private depth = 0;

  constructor(
    private readonly tokens: TokenStream,
    private readonly quotedNames: readonly string[],
  ) {}

  expression(): Syntax {
    return this.nested(() => this.junction('or', () => this.junction('and', () => this.negation())));
  }

  private deepen(): void {
    if (++this.depth <= MAX_DEPTH) return;
    throw this.tokens.error(this.tokens.peek().at, `An expression may be at most ${MAX_DEPTH} levels deep`);
  }

  private nested(parse: () => Syntax): Syntax {
    const outerDepth = this.depth;
    this.deepen();
    const syntax = parse();
    this.depth = outerDepth;
    return syntax;
  }

  /** Wraps `first` for as long as `extend` finds something that follows it. */
  private chain(first: Syntax, extend: (left: Syntax, at: number) => Syntax | undefined): Syntax {
    const outerDepth = this.depth;
    let left = first;
    for (;;) {
      const extended = extend(left, this.tokens.peek().at);
      if (!extended) break;
      this.deepen();
      left = extended;
    }
    this.depth = outerDepth;
    return left;
  }

  private junction(name: string, operand: () => Syntax): Syntax {
    const args = [operand()];
    const { at } = this.tokens.peek();
    while (this.tokens.accept(name)) args.push(operand());
    return args.length === 1 ? args[0]! : { kind: 'call', at, name, args };
  }

  private negation(): Syntax {
    const { at } = this.tokens.peek();
    if (this.tokens.accept('not') || this.tokens.accept('!')) {
      return this.nested(() => call(at, 'not', this.negation()));
    }
    return this.chain(this.sum(), (left, operatorAt) => this.predicate(left, operatorAt));
  }

  private predicate(left: Syntax, at: number): Syntax | undefined {
    const { tokens } = this;
    const comparison = COMPARISONS.get(tokens.keyword());
    if (comparison) return call(tokens.next().at, comparison, left, this.sum());
    if (tokens.accept('is', 'not')) return call(at, 'not', this.isTest(left, at));
    if (tokens.accept('is')) return this.isTest(left, at);
    if (!tokens.accept('not')) return this.membership(left, at);
    const negated = this.membership(left, at);
    if (!negated) throw tokens.unexpected('IN, BETWEEN, LIKE or RLIKE');
    return call(at, 'not', negated);
  }

  private isTest(left: Syntax, at: number): Syntax {
    const { tokens } = this;
    if (tokens.accept('null') || tokens.accept('unknown')) return call(at, 'isnull', left);
    if (tokens.accept('distinct', 'from')) return call(at, 'not', call(at, '<=>', left, this.sum()));
    if (tokens.keyword() === 'true' || tokens.keyword() === 'false') {
      return call(at, '<=>', left, this.primary());
    }
    throw tokens.unexpected('NULL, TRUE, FALSE or DISTINCT FROM');
  }

  private membership(left: Syntax, at: number): Syntax | undefined {
    const { tokens } = this;
    if (tokens.accept('in')) {
      tokens.expect('(');
      return { kind: 'call', at, name: 'in', args: [left, ...this.listToClose()] };
    }
    if (tokens.accept('between')) {
      const low = this.sum();
      tokens.expect('and');
      return call(at, 'between', left, low, this.sum());
    }
    const name = ['like', 'ilike', 'rlike', 'regexp'].find((keyword) => tokens.accept(keyword));
    if (!name) return undefined;
    const pattern = this.sum();
    return call(at, name, left, pattern, ...(tokens.accept('escape') ? [this.primary()] : []));
  }

  private operators(names: readonly string[], operand: () => Syntax): Syntax {
    return this.chain(operand(), (left, at) => {
      const name = names.find((candidate) => this.tokens.accept(candidate));
      return name === undefined ? undefined : call(at, name, left, operand());
    });
  }

  private sum(): Syntax {
    return this.operators(['+', '-', '||'], () =>
      this.operators(['*', '/', '%', 'div'], () => this.signed()),
    );
  }

  private signed(): Syntax {
    const { tokens } = this;
    const { at } = tokens.peek();
    if (tokens.accept('+')) return this.nested(() => this.signed());
    if (!tokens.accept('-')) return this.suffixed(this.primary());
    if (tokens.peek().kind === 'number') return this.suffixed(readNumber(tokens, '-'));
    return this.nested(() => call(at, 'negative', this.signed()));
  }

  private suffixed(first: Syntax): Syntax {
    const { tokens } = this;
    return this.chain(first, (of, at) => {
      if (tokens.accept('::')) return { kind: 'cast', at, operand: of, type: this.type(), orNull: false };
      if (tokens.accept('.')) {
        const { kind } = tokens.peek();
        if (kind !== 'word' && kind !== 'backquoted') throw tokens.unexpected('a field name');
        return { kind: 'member', at, of, name: tokens.next().text };
      }
      if (!tokens.accept('[')) return undefined;
      const index = this.expression();
      tokens.expect(']');
      const name = index.kind === 'literal' ? index.value : undefined;
      return typeof name === 'string' ? { kind: 'member', at, of, name } : call(at, '[]', of, index);
    });
  }

  private primary(): Syntax {
    const { tokens } = this;
    const { kind, text, at } = tokens.peek();
    if (kind === 'number') return readNumber(tokens, '');
    if (tokens.accept('(')) {
      const inner = this.expression();
      tokens.expect(')');
      return inner;
    }
    if (kind === 'symbol' || kind === 'end' || RESERVED.has(tokens.keyword())) {
      throw tokens.unexpected('a value');
    }
    tokens.next();
    const isQuotedName = tokens.text[at] === '"' && this.quotedNames.includes(text);
    if (kind === 'string' && !isQuotedName) return { kind: 'literal', at, type: STRING, value: text };
    const special = kind === 'word' ? this.afterWord(text.toLowerCase(), at) : undefined;
    return special ?? { kind: 'name', at, name: text, isVariable: kind === 'variable' };
  }

  /** Undefined where the word is only a name: `date` and `interval` are common column names. */
  private afterWord(word: string, at: number): Syntax | undefined {
    const { tokens } = this;
    if (word === 'null') return { kind: 'literal', at, type: STRING, value: null };
    if (word === 'true' || word === 'false') {
      return { kind: 'literal', at, type: BOOLEAN, value: word === 'true' };
    }
    if (word === 'case') return this.caseExpression(at);
    if (tokens.accept('(')) return this.functionCall(word, at);
    if (CLOCK_KEYWORDS.has(word)) return call(at, word);
    const beforeString = tokens.peek().kind === 'string';
    if (word === 'interval' && (beforeString || startsAmount(tokens))) return readInterval(tokens, at);
    if (!beforeString) return undefined;
    if (word === 'x') return readHex(tokens);
    const type = TYPED_LITERALS.get(word);
    return type && { kind: 'cast', at, operand: this.primary(), type, orNull: false };
  }

  private functionCall(name: string, at: number): Syntax {
    const { tokens } = this;
    if (name === 'cast' || name === 'try_cast') {
      const operand = this.expression();
      tokens.expect('as');
      const type = this.type();
      tokens.expect(')');
      return { kind: 'cast', at, operand, type, orNull: name === 'try_cast' };
    }
    if (name === 'extract' && tokens.keyword(1) === 'from') {
      const unit: Syntax = { kind: 'literal', at, type: STRING, value: tokens.next().text };
      tokens.next();
      return call(at, 'date_part', unit, ...this.listToClose());
    }
    return { kind: 'call', at, name, args: tokens.accept(')') ? [] : this.listToClose() };
  }

  private listToClose(): Syntax[] {
    const items = [this.expression()];
    while (this.tokens.accept(',')) items.push(this.expression());
    this.tokens.expect(')');
    return items;
  }

  /** The arguments are pairs of a test and a result, then the ELSE. With a subject, that comes first. */
  private caseExpression(at: number): Syntax {
    const { tokens } = this;
    const hasSubject = tokens.keyword() !== 'when';
    const args = hasSubject ? [this.expression()] : [];
    tokens.expect('when');
    do {
      args.push(this.expression());
      tokens.expect('then');
      args.push(this.expression());
    } while (tokens.accept('when'));
    args.push(tokens.accept('else') ? this.expression() : { kind: 'literal', at, type: STRING, value: null });
    tokens.expect('end');
    return { kind: 'call', at, name: hasSubject ? 'case of' : 'case when', args };
  }

  /** Finds where the type ends, and leaves the reading of it to the parser of column types. */
  private type(): ColumnType {
    const { tokens } = this;
    if (tokens.peek().kind !== 'word') throw tokens.unexpected('a type');
    const isNested = ['struct', 'array', 'map'].includes(tokens.keyword());
    const { at } = tokens.next();
    if (tokens.keyword() === (isNested ? '<' : '(')) {
      let open = 0;
      do {
        const symbol = tokens.keyword();
        if (symbol === '<' || symbol === '(') open++;
        if (symbol === '>' || symbol === ')') open--;
      } while (tokens.next().kind !== 'end' && open > 0);
    }
    try {
      return parseColumnType(tokens.text.slice(at, tokens.peek().at).trim());
    } catch (error) {
      throw error instanceof WeirError ? tokens.error(at, error.message, error.hint) : error;
    }
  }
}
