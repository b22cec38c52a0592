export const aMode = (overrides = {}) => ({
  slug: "code",
  usesMcp: true,
  deniedTools: [],
  readOnly: false,
  expose: ["tools", "prompts", "resources"],
  maxTools: 128,
  toolSearch: false,
  ...overrides,
});

export const aServer = ({ name = "files", ...overrides } = {}) => ({
  name,
  kind: "command",
  disabled: false,
  disabledTools: [],
  prefix: name,
  ...overrides,
});

/** Stands for an exact big number, as the gateway's JSON parser gives it. */
export class BigNumber {
  digits = "9007199254740993";

  toJSON() {
    return this.digits;
  }
}
