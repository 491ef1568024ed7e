/** The settings by which Weir reaches a service: addresses, credentials and regions. */
import type * as z from 'zod';
import { text, value } from './schema-parts.ts';

export const SENSITIVE = { isSensitive: true };

export function unlessItThrows(check: (input: string) => unknown): (input: string) => string | undefined {
  return (input: string): string | undefined => {
    try {
      return check(input) ? input : undefined;
    } catch {
      return undefined;
    }
  };
}

export function url(...schemes: string[]): z.ZodType<string, string> {
  const starts = schemes.map((scheme) => `${scheme}://`);
  const isValid = (input: string): boolean => starts.some((start) => new URL(input).href.startsWith(start));
  return value(`a URL that starts with ${starts.join(' or ')}`, unlessItThrows(isValid), SENSITIVE);
}

export const httpUrl: z.ZodType<string, string> = url('http', 'https');
export const credential: z.ZodType<string, string> = text('text that is not empty', SENSITIVE);
export const region: z.ZodType<string, string> = text('a region, like us-east-1');
