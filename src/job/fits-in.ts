/** Whether text takes at most `maxBytes` in UTF-8. No code unit takes more than three, so most is not measured. */
export function fitsIn(text: string, maxBytes: number): boolean {
  return text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes;
}
