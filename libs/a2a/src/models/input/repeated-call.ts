/** What a model hears in place of a tool's result, where it repeats a call that is in doubt. */
export const REPEATED_CALL =
  'The same call was made before in this conversation, and its work may be done. So this one did not run.';
