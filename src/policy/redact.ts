const URL_PASSWORD = /(:\/\/[^\s:/@]{0,256}):[^\s/]{1,512}@/g;
const URL_TOKEN = /(:\/\/)[\w.~%+=-]{20,512}@/g;
const AUTHORIZATION = /(authorization\\?["']?:\s?\\?["']?(?:Bearer|Basic|Token|Bot|(?:Api-?)?Key)) [\w.~+/=:-]+/gi;
// With no header's name before it, a plain word after the scheme is taken for prose.
const BARE_AUTHORIZATION = /\b([Bb]earer|Basic) (?![A-Z]?[a-z-]+\.?(?![\w.~+/=-]))[\w.~+/=-]{8,}/g;
const SECRET = '(?:password|passwd|secret|token|(?:api|access|secret|private)[_-]?key|signature|cookie)';
const QUOTED_SECRET = new RegExp(String.raw`(${SECRET}(?:=|(?:\\?["'])?:\s?)(\\?["']))(?:(?!\2)\\?.){1,4096}`, 'gi');
const SECRET_PARAMETER = new RegExp(String.raw`(${SECRET}=)(?!\\?["'])[^\s&"']+`, 'gi');
// Each of the patterns above needs one of these, and most errors have none.
const CLUE = new RegExp(`@|authorization|bearer|basic|${SECRET}`, 'i');

/** Hides passwords in URLs, authorization values and secret parameters, in text that will be logged or stored. */
export function redact(text: string): string {
  if (!CLUE.test(text)) return text;
  return text
    .replace(URL_PASSWORD, '$1:***@')
    .replace(URL_TOKEN, '$1***@')
    .replace(AUTHORIZATION, '$1 ***')
    .replace(BARE_AUTHORIZATION, '$1 ***')
    .replace(QUOTED_SECRET, '$1***')
    .replace(SECRET_PARAMETER, '$1***');
}
