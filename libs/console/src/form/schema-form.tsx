import { Validator, type Schema } from '@cfworker/json-schema';
import { withTheme, type FormProps } from '@rjsf/core';
import type { RJSFSchema, UiSchema, ValidatorType } from '@rjsf/utils';
import { Component, useMemo, type ReactNode } from 'react';
import type { JsonObject, JsonValue } from '../../../a2a/src/wire/json.js';
import type { Problem } from '../../../a2a/src/wire/problem.js';
import { formSchema } from './form-schema.js';
import { THEME } from './form-theme.js';
import { JsonField } from './json-field.js';
import { Problems } from './problems.js';

const Form = withTheme(THEME);

/** The agent judges the data. The form only asks which option of a union a value is, and Ajv would need `eval` for that. */
const VALIDATOR: ValidatorType = {
  validateFormData: () => ({ errors: [], errorSchema: {} }),
  rawValidation: () => ({}),
  isValid(schema, data: unknown, { $defs }) {
    try {
      const copy = JSON.parse(JSON.stringify({ schema: { $defs, ...schema }, data })) as {
        schema: Schema;
        data: unknown;
      };
      return new Validator(copy.schema, '2019-09').validate(copy.data).valid;
    } catch {
      return false;
    }
  },
};

const UI: UiSchema = {
  // An optional object is added with a button, so that an untouched one is not sent. The root is never optional.
  'ui:globalOptions': { enableOptionalDataFieldForType: ['object'], orderable: false },
  'ui:options': { enableOptionalDataFieldForType: [] },
};

const DEFAULTS: FormProps['experimental_defaultFormStateBehavior'] = {
  emptyObjectFields: 'populateRequiredDefaults',
  arrayMinItems: { populate: 'requiredOnly' },
  // An approval must not come with an answer already chosen.
  requiredBooleanDefault: 'skip',
};

interface Props {
  schema: JsonObject;
  value: JsonValue | undefined;
  problems: readonly Problem[];
  /** The answer to a question is a decision, so no default makes one of its choices. */
  isAnswer: boolean;
  onChange: (value: JsonValue | undefined) => void;
}

export function SchemaForm({ schema, value, problems, isAnswer, onChange }: Props): ReactNode {
  const drawn = useMemo(() => formSchema(schema, isAnswer) as RJSFSchema, [schema, isAnswer]);
  return (
    <Fallback instead={<JsonField id="root" aria-label="Data" value={value} onChange={onChange} />}>
      <Problems value={problems}>
        <Form
          tagName="div"
          schema={drawn}
          uiSchema={UI}
          validator={VALIDATOR}
          experimental_defaultFormStateBehavior={DEFAULTS}
          formData={value}
          onChange={({ formData }) => onChange(formData as JsonValue | undefined)}
        />
      </Problems>
    </Fallback>
  );
}

/** The library throws on a schema that it cannot draw. */
class Fallback extends Component<{ children: ReactNode; instead: ReactNode }, { failed: boolean }> {
  override state = { failed: false };

  static getDerivedStateFromError(): { failed: boolean } {
    return { failed: true };
  }

  override render(): ReactNode {
    return this.state.failed ? this.props.instead : this.props.children;
  }
}
