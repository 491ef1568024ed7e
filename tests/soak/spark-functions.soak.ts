/** Spark as the judge of the functions for JSON, regular expressions, URLs, maps and masks. */
import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { ExpressionError } from '../../libs/expressions/src/syntax.ts';
import { evaluate } from '../../libs/expressions/test/evaluate.ts';
import { SPARK_CASES } from '../expressions/spark-cases.ts';
import { startSparkSql } from '../interop/spark.ts';

const ZONE = 'America/St_Johns';
const FAULT = 'a fault';

/** Where docs/expressions.md says that Weir differs: the expression, and the value. */
const DIFFERENCES = [
  // Digits that a double would lose.
  [/'a string, z/, /:(1e-?400|12345678901234567890\.)/],
  // Java 17 writes some floats with a digit too many.
  [/float/, /214748364[78]|9007199254740993|1772345228/],
  // Beyond the year 9999.
  [/'a date|'a timestamp'/, /"20260301"|:-?9\d{15}/],
  [/'map<string, (int|string)>'/, /^\{"a":[^[]*,"a":/],
  // What is left of the other fields, after bad JSON or base64.
  [/a: string|array<struct<a/, /"c":tru|\\u12"/],
  [/'a binary/, /:"( ?1|x|A|\+Infinity)"/],
  // Half of a surrogate pair.
  [/'\$\.a\[\*\]'/, /"\\ud83c"/],
];

const literal = (text) =>
  `cast(${text === null ? 'NULL' : `x'${Buffer.from(text).toString('hex')}'`} AS string)`;
const asJson = (expression) => `to_json(named_struct('v', ${expression}))`;

function inWeir(expression, values) {
  const results = evaluate(asJson(expression), { s: ['string', ...values] }, ZONE).values;
  return results.map((result) => (result.startsWith('!') ? FAULT : result));
}

describe('Spark agrees on', () => {
  let sql;
  beforeAll(async () => {
    sql = await startSparkSql();
    await sql(`SET TIME ZONE '${ZONE}'`);
  });

  /** One row's error fails a whole query, so then each row is asked for alone. */
  async function inSpark(expression, rows, names = 's') {
    const table = rows.map((row) => `(${row.map(literal)})`);
    try {
      const results = await sql(`SELECT hex(${asJson(expression)}) AS v FROM VALUES ${table} AS t(${names})`);
      return results.map(({ v }) => Buffer.from(v, 'hex').toString());
    } catch (error) {
      if (/AnalysisException|ParseException:/.test(error.message)) throw error;
      if (rows.length === 1) return [FAULT];
      const results = [];
      for (const row of rows) results.push(...(await inSpark(expression, [row], names)));
      return results;
    }
  }

  it.each(Object.entries(SPARK_CASES))('%s', async (name, cases) => {
    const disagreements = [];
    let compared = 0;
    for (const { expression, values: all } of cases) {
      const values = all.filter(
        (value) => !DIFFERENCES.some(([e, v]) => e.test(expression) && v.test(value)),
      );
      const spark = await inSpark(
        expression,
        values.map((value) => [value]),
      );
      compared += values.length;
      for (const [row, weir] of inWeir(expression, values).entries()) {
        if (weir !== spark[row])
          disagreements.push(`${expression} of ${JSON.stringify(values[row])}: ${weir}, not ${spark[row]}`);
      }
    }
    console.log(`${name}: ${compared} cases`);
    expect(disagreements).toEqual([]);
  });

  it('every match and group of random patterns that Weir takes', async () => {
    const quantifier = fc.constantFrom(
      '',
      '',
      '',
      '',
      '*',
      '+',
      '?',
      '*?',
      '+?',
      '??',
      '{2}',
      '{1,2}',
      '{0,2}?',
    );
    const atom = fc.constantFrom(...String.raw`a a b b A é . \s \w \W [ab] [^a] \n \r`.split(' '));
    const { pattern } = fc.letrec((tie) => ({
      group: fc
        .tuple(fc.constantFrom('(', '(', '(?:', '(?i:', '(?s:'), tie('pattern'))
        .map(([open, inner]) => `${open}${inner})`),
      part: fc.oneof(
        { maxDepth: 2, depthIdentifier: 'part' },
        { weight: 5, arbitrary: fc.tuple(atom, quantifier).map((parts) => parts.join('')) },
        { weight: 3, arbitrary: fc.tuple(tie('group'), quantifier).map((parts) => parts.join('')) },
        { weight: 1, arbitrary: fc.constantFrom('^', '$', '$', '\\b', '\\B', '\\z') },
      ),
      pattern: fc
        .array(fc.array(tie('part'), { maxLength: 3 }), { minLength: 1, maxLength: 2 })
        .map((alternatives) => alternatives.map((parts) => parts.join('')).join('|')),
    }));
    const text = fc.string({ unit: fc.constantFrom(...'aaabbbAé \n\r\u0301'), maxLength: 8 });
    const samples = fc.sample(fc.tuple(pattern, fc.array(text, { minLength: 8, maxLength: 8 })), {
      seed: 21,
      numRuns: 4000,
    });
    const rows = samples.flatMap(([source, texts]) =>
      ['<$0>', '<$1>', '<$2>'].flatMap((replacement) => {
        try {
          const results = inWeir(`regexp_replace(s, r'${source}', '${replacement}')`, texts);
          return texts.map((each, row) => ({ args: [each, source, replacement], weir: results[row] }));
        } catch (error) {
          if (error instanceof ExpressionError) return [];
          throw error;
        }
      }),
    );
    const disagreements = [];
    for (let start = 0; start < rows.length; start += 2000) {
      const batch = rows.slice(start, start + 2000);
      const spark = await inSpark(
        'regexp_replace(s, p, r)',
        batch.map(({ args }) => args),
        's, p, r',
      );
      for (const [row, { args, weir }] of batch.entries()) {
        if (weir !== spark[row]) disagreements.push(`${JSON.stringify(args)}: ${weir}, not ${spark[row]}`);
      }
    }
    console.log(`random patterns: ${rows.length} cases`);
    expect(rows.length).toBeGreaterThan(20_000);
    expect(disagreements).toEqual([]);
  });
});
