/** Fills in the form that a model was sent with this data, as a model that keeps to the form would. */
export function fillForm(form: any, data: any): any {
  if (form.anyOf) return data === undefined || data === null ? null : fillForm(form.anyOf[0], data);
  const list = form.properties?.the_value_or_empty_for_null;
  if (list) return { the_value_or_empty_for_null: fillForm(list, (data ?? null) === null ? [] : [data]) };
  if (data === undefined || data === null) return form.nullable ? null : undefined;
  if (form.description?.includes('written as JSON')) return JSON.stringify(data);
  if (form.type === 'array') return data.map((item: unknown) => fillForm(form.items, item));
  if (form.type !== 'object') {
    const fits =
      typeof data === form.type.replace('integer', 'number') && (form.enum?.includes(data) ?? true);
    if (!fits) throw new Error(`The form has no place for ${JSON.stringify(data)}: ${JSON.stringify(form)}`);
    return data;
  }
  const given = new Map(Object.entries(data).map(([key, value]) => [key.replace(/\W/g, '_'), value]));
  const filled = Object.entries(form.properties).map(([name, field]) => [
    name,
    fillForm(field, given.get(name)),
  ]);
  return Object.fromEntries(filled.filter(([, value]) => value !== undefined));
}
