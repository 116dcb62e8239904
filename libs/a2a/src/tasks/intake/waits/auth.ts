import type { WaitRules } from './rules.js';

/** Any message runs the handler again. It proves nothing, so the handler checks for itself. */
export const forAuth: WaitRules = {
  takesCorrections: false,
  async take(draft, _question, skill) {
    await draft.receive();
    draft.run(skill);
  },
  fits: () => Promise.resolve(false),
};
