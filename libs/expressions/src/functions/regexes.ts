import { type Call, type Definition, type Definitions, define } from '../call.ts';
import type { JavaPattern } from '../regex/java-pattern.ts';
import { Regex } from '../regex/regex.ts';
import { constant, Incalculable, isNullConstant, strict, type Term } from '../term.ts';
import { arrayOf, BOOLEAN, INTEGER, STRING } from '../types.ts';
import { checkGrowth } from './strings.ts';

const REPLACEMENT_PART = /\\(.?)|\$(?:(\d+)|\{(\w+)\})?|[^\\$]+/gs;

/** A function of a text and a pattern, which is compiled once, before any row. */
function ofPattern(
  least: number,
  most: number,
  bind: (call: Call, text: Term, regex: Regex) => Term,
): Definition {
  return define(least, most, (call) => {
    const isNull = isNullConstant(call.term(1));
    const source = isNull ? '()' : call.literalText(1, 'a pattern');
    const regex = new Regex(source, (problem, hint) => call.error(problem, hint));
    const term = bind(call, call.as(call.args[0]!, STRING), regex);
    return isNull ? constant(term.type, null) : term;
  });
}

function optionalInteger(call: Call, index: number, otherwise: number): Term {
  return call.args[index] ? call.as(call.args[index], INTEGER) : constant(INTEGER, otherwise);
}

function invalid(reason: string): Incalculable {
  return new Incalculable('invalid_argument', reason);
}

function checkGroup({ groupCount, unreliableGroups }: JavaPattern, group: number): number {
  if (group < 0 || group > groupCount) {
    throw invalid(`the pattern has no such group: its last is ${groupCount}, and 0 is the whole match`);
  }
  if (unreliableGroups.has(group)) throw invalid('a group inside a repeated group cannot be read');
  return group;
}

function extract(call: Call, subject: Term, regex: Regex): Term {
  const index = optionalInteger(call, 2, 1);
  call.checkConstant(index, (group: number) => checkGroup(regex.pattern, group));
  return strict(STRING, [subject, index], (text: string, group: number) => {
    let found = '';
    regex.search(text, (match) => {
      found = match.group(checkGroup(regex.pattern, group));
      return false;
    });
    return found;
  });
}

/** Text, and the numbers of groups: `$1` or `${name}`. A backslash makes the next character text. */
function readReplacement(replacement: string, pattern: JavaPattern): (string | number)[] {
  return [...replacement.matchAll(REPLACEMENT_PART)].flatMap(([part, escaped, digits, name]) => {
    if (escaped === '') throw invalid('the replacement ends in a backslash');
    if (part[0] !== '$') return escaped ?? part;
    if (name) return checkGroup(pattern, pattern.groupNames.get(name) ?? -1);
    if (!digits) throw invalid('a $ in the replacement names no group; for the character, write \\$');
    // With fewer than 10 groups, $10 is the first group and a zero.
    let length = 1;
    while (length < digits.length && Number(digits.slice(0, length + 1)) <= pattern.groupCount) length++;
    return [checkGroup(pattern, Number(digits.slice(0, length))), digits.slice(length)];
  });
}

function replace(call: Call, subject: Term, regex: Regex): Term {
  const replacement = call.as(call.args[2]!, STRING);
  const position = optionalInteger(call, 3, 1);
  if (!position.isConstant || ((position.at(0) as number | null) ?? 1) < 1) {
    throw call.error('regexp_replace needs a number from 1 as its position');
  }
  const fixedParts = call.checkConstant(replacement, (text: string) => readReplacement(text, regex.pattern));
  return strict(STRING, [subject, replacement, position], (whole: string, template: string, from: number) => {
    if (from > 1 && from > whole.length) return whole;
    // The position counts UTF-16 units, as in Spark, but it never cuts a character in two.
    const skipped = (whole.codePointAt(from - 2) ?? 0) > 0xffff ? from : from - 1;
    const text = whole.slice(skipped);
    let parts = fixedParts;
    let result = whole.slice(0, skipped);
    let copied = 0;
    regex.search(text, ({ start, end, group }) => {
      parts ??= readReplacement(template, regex.pattern);
      result += text.slice(copied, start);
      for (const part of parts) {
        result += typeof part === 'string' ? part : group(part);
        if (result.length > whole.length) checkGrowth(result.length);
      }
      copied = end;
      return true;
    });
    return result + text.slice(copied);
  });
}

function split(call: Call, subject: Term, regex: Regex): Term {
  const isByCharacter = regex.pattern.pieces.length === 0;
  return strict(arrayOf(STRING), [subject, optionalInteger(call, 2, -1)], (text: string, most: number) => {
    const parts: string[] = [];
    let from = 0;
    regex.search(text, ({ start, end }) => {
      if (parts.length + 1 === most || (isByCharacter && start === text.length)) return false;
      // An empty match at the start makes no empty part.
      if (end > 0) parts.push(text.slice(from, start));
      from = end;
      return true;
    });
    parts.push(text.slice(from));
    return parts;
  });
}

const rlike = ofPattern(2, 2, (_, subject, regex) =>
  strict(BOOLEAN, [subject], (text: string) => regex.test(text)),
);

export const REGEXES: Definitions = {
  rlike,
  regexp: rlike,
  regexp_like: rlike,
  regexp_extract: ofPattern(2, 3, extract),
  regexp_replace: ofPattern(3, 4, replace),
  split: ofPattern(2, 3, split),
};
