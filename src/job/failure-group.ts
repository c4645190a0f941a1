import { createHash } from 'node:crypto';
import { STATUS_CODES } from 'node:http';

const MAX_PATTERN = 300;
/** How much of the text on each side of a word tells a code from an id. */
const CONTEXT = 40;
// Words with a digit, long runs of hex letters, prefixed ids such as cus_NffrFeUf, and mail addresses.
const VARIABLE = /\d|^[a-f-]{12,}$|^[a-z]+_(?=.*[a-z])(?=.*[A-Z])\w{8,}$|.@./;
// 137, -111, 40P01 and P2002.
const CODE = /^-?[A-Z]{0,2}\d[\dA-Z]{0,4}$/;
// "code" counts only where it is not some other kind, such as a postal code.
const CALLED_A_CODE =
  /(?:(?:status|errno|sqlstate|http(?:\/[\d.]+)?|(?:^|with|status|error|exit|response|[^a-z ] ?)[ _]?code)[\\"':= ]+|error )$/i;
const LEADS_TO_A_STATUS =
  /(?:^ ?|[([]|\b(?:answered|responded|returned|received|got|with|failed|error|response)(?: an?)?:? )$/i;
// The rest of an address, a time or an amount.
const GOES_ON = /^(?:[.,:]\d| ?(?:ms|milliseconds|bytes)\b)/;

/** Whether a word says what went wrong, as a status or an error code does, rather than to what or when. */
function isCode(word: string, before: string, after: string): boolean {
  if (/^ERR_[A-Z\d_]+$/.test(word)) return true;
  if (!CODE.test(word) || GOES_ON.test(after)) return false;
  if (CALLED_A_CODE.test(before)) return true;
  if (!/^[345]\d\d$/.test(word)) return false;
  // A reason phrase follows an HTTP status, and a code such as 5.1.1 an SMTP one.
  if (after.startsWith(` ${STATUS_CODES[word]}`) || /^ [45]\.\d+\.\d/.test(after)) return true;
  return LEADS_TO_A_STATUS.test(before) && (word in STATUS_CODES || !/^ [a-z]/.test(after));
}

/** An error's `name: message` with the ids and numbers of the message masked, but not its status or error code. */
export function errorPattern(text: string): string {
  const start = text.indexOf(': ') + 1;
  const message = text.slice(start);
  const masked = message.replace(/[\w@+-]+/g, (word, at: number) => {
    if (!VARIABLE.test(word)) return word;
    const end = at + word.length;
    return isCode(word, message.slice(Math.max(0, at - CONTEXT), at), message.slice(end, end + CONTEXT)) ? word : '#';
  });
  return (text.slice(0, start) + masked.replace(/#(?:[.,:]\s?#)+/g, '#')).slice(0, MAX_PATTERN);
}

/** The 16 hex digits that errors of one pattern share. */
export function failureGroup(text: string): string {
  return createHash('sha256').update(errorPattern(text)).digest('hex').slice(0, 16);
}
