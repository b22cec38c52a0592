/** No header holds a token this long by chance. */
const UNMISTAKABLE_LENGTH = 16;

/** Whether a header's value holds the bearer token, as happens where a client sends it twice. */
export function repeatsToken(value: string, authorization: unknown): boolean {
  const token = /^\S+ +(.*\S)/.exec(String(authorization ?? ""))?.[1];
  if (!token) return false;
  return token.length >= UNMISTAKABLE_LENGTH
    ? value.includes(token)
    : ` ${value.replace(/[,;"]|=(?=[^=])/g, " ")} `.includes(` ${token} `) || value === token;
}
