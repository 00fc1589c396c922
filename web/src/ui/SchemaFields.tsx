/** Fields for a flat JSON Schema: an MCP server's form, or the arguments of a call that is being edited. */
import { Check, Input, Select } from "./Form";
import { humanize, lines } from "./words";

export interface Schema {
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  const?: unknown;
  format?: string;
  minimum?: number;
  maximum?: number;
  enum?: unknown[];
  enumNames?: string[];
  oneOf?: Schema[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
}

const INPUT_TYPES: Record<string, "email" | "url" | "date"> = { email: "email", uri: "url", date: "date" };

export function SchemaFields({ schema }: { schema: Schema }) {
  return (
    <>
      {fieldsOf(schema).map(([name, field]) => (
        <SchemaField key={name} name={name} field={field} required={!!schema.required?.includes(name)} />
      ))}
    </>
  );
}

/** An empty field is left out, unless it was filled in at first: then it was emptied on purpose. */
export function readFields(schema: Schema, form: HTMLFormElement): Record<string, unknown> {
  const data = new FormData(form);
  const entries = fieldsOf(schema).map(([name, field]) => [
    name,
    read(name, field, data.getAll(`$${name}`) as string[]),
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** The schema of which these values are the defaults. */
export function schemaOf(values: Record<string, unknown>): Schema {
  const fields = Object.entries(values).map(([name, value]) => [
    name,
    { ...shapeOf(name, value), default: value },
  ]);
  return { properties: Object.fromEntries(fields) };
}

function SchemaField({ name, field, required }: { name: string; field: Schema; required: boolean }) {
  // The prefix keeps a field called "elements" or "reset" from hiding the form's own members.
  const shared = { name: `$${name}`, label: field.title ?? humanize(name), hint: field.description };
  const choices = choicesOf(field.items ?? field);
  const initial = field.default;
  if (field.type === "boolean") return <Check {...shared} initial={!!initial} />;
  if (choices && field.type === "array")
    return (
      <fieldset class="field">
        <legend>{shared.label}</legend>
        {choices.map(([value, label]) => (
          <Check
            key={label}
            name={shared.name}
            label={label}
            value={String(value)}
            initial={[initial].flat().includes(value)}
          />
        ))}
      </fieldset>
    );
  if (choices) {
    const options = { "": "Choose…", ...Object.fromEntries(choices) };
    return <Select {...shared} required={required} options={options} initial={String(initial ?? "")} />;
  }
  return <Input {...shared} required={required} {...inputFor(field)} />;
}

function inputFor({ type, format, minimum, maximum, default: initial, items, description }: Schema) {
  if (type === "number" || type === "integer")
    return {
      type: "number",
      min: minimum,
      max: maximum,
      step: type === "number" ? "any" : 1,
      initial: initial as number,
    } as const;
  if (type === "string")
    return {
      type: INPUT_TYPES[format ?? ""],
      rows: format === "long" || format === "code" ? 8 : undefined,
      isCode: format === "code",
      initial: initial as string,
    };
  if (items?.type === "string")
    return {
      rows: 2,
      hint: description ?? "One a line.",
      initial: (initial as string[] | undefined)?.join("\n"),
    };
  return { rows: 3, isCode: true, initial: JSON.stringify(initial, null, 2) };
}

function read(name: string, field: Schema, given: string[]): unknown {
  const [text = ""] = given;
  const chosen = choicesOf(field.items ?? field)?.flatMap(([value]) =>
    given.includes(String(value)) ? [value] : [],
  );
  if (field.type === "boolean") return given.length > 0;
  if (chosen) return field.type === "array" ? chosen : chosen[0];
  if (field.type === "string") return text || (field.default === undefined ? undefined : "");
  if (field.items?.type === "string") return text || field.default ? lines(text) : undefined;
  if (!text.trim()) return undefined;
  return field.type === "number" || field.type === "integer" ? Number(text) : readJson(text, humanize(name));
}

export function readJson(text: string, name: string) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${name} must be JSON. ${(error as Error).message}`);
  }
}

function fieldsOf(schema: Schema): [string, Schema][] {
  return Object.entries(schema.properties ?? {}).map(([name, field]) => {
    const options = field.anyOf?.filter((option) => option.type !== "null");
    return [name, options?.length === 1 ? { ...field, anyOf: undefined, ...options[0] } : field];
  });
}

function choicesOf(field: Schema): [unknown, string][] | undefined {
  const titled = (field.oneOf ?? field.anyOf)?.filter((option) => "const" in option);
  if (titled?.length) return titled.map((option) => [option.const, option.title ?? String(option.const)]);
  return field.enum?.map((value, place) => [value, field.enumNames?.[place] ?? String(value)]);
}

function shapeOf(name: string, value: unknown): Schema {
  if (typeof value === "string" && ["code", "tests"].includes(name))
    return { type: "string", format: "code" };
  if (typeof value === "string")
    return {
      type: "string",
      format: name === "body" || value.length > 80 || /[\r\n]/.test(value) ? "long" : undefined,
    };
  if (typeof value === "number" || typeof value === "boolean") return { type: typeof value };
  const isLines =
    Array.isArray(value) && value.every((item) => typeof item === "string" && lines(item)[0] === item);
  return isLines ? { type: "array", items: { type: "string" } } : {};
}
