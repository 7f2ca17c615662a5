// The parts of openapi.json that the page reads, and the page's own shared types.

/**
 * @typedef {{name: string, cursor: string, actor: string, active: string, title?: string}} Run
 * @typedef {{runs: Run[], workspace: string, workspaces: string[], control: boolean, missing: boolean}} Runs
 * @typedef {{path: string, reason: string, folder?: boolean, private?: boolean, rebuilt?: boolean}} Exclusion
 * @typedef {{path: string, kind: string, from?: string, private?: boolean}} Touch
 * @typedef {{count: number, first: Touch[]}} Brief
 * @typedef {{id: string, run: string, title: string, actor: string, model?: string, time: string, seq: number, auto: boolean,
 *   head: string, branch: string, scope: string[], grade: string, reasons: string[], names?: string[]}} Summary
 * @typedef {Summary & {excluded: Exclusion[]}} Checkpoint
 * @typedef {{step: string, run: string, kind: string, actor: string, model?: string, subagent?: string, title?: string,
 *   command?: string[], receipt?: string, attempt?: number, scope?: string[], target?: string, before: string, after?: string,
 *   started: string, outcome?: string, exit?: number, git?: string, reasons: string[], changed: number, touched?: Brief,
 *   prompt?: string, seq: number}} Step
 * @typedef {{before: string, after: string, time: string, seq: number, touched: Brief}} Edits
 * @typedef {{used: number, quota: number, checkpoints: number, near_limit: boolean}} Usage
 * @typedef {{host: string, code: string, message: string, hint: string, count: number, last?: string}} HookFailure
 * @typedef {{hook_failures: HookFailure[], cursor: string, checkpoints: Summary[], steps: Step[], prompts: Summary[],
 *   edits: Edits[], undo?: string, redo?: string, next?: number, storage: Usage}} Log
 * @typedef {Touch & {added: number, removed: number, binary: boolean}} Change
 * @typedef {Change & {patch: string}} Patch
 * @typedef {{changes: Change[], more: boolean, unsaved?: (Exclusion & {kind: string})[]}} Changes
 * @typedef {{path: string, kind: string, detail: string, step?: string}} Conflict
 * @typedef {Touch & {folder?: boolean, breaks_link?: boolean, merged?: boolean, by_hand?: boolean, by_run?: string}} Write
 * @typedef {{path: string, reason: string, lost: boolean, detail?: string, was?: string, rebuilt?: boolean}} Left
 * @typedef {{repo?: string, kind: string, name?: string, from?: string, to?: string, leave?: number, return?: number, text: string}} GitMove
 * @typedef {{hook_failures: HookFailure[], kind: string, changes: Write[], change_count: number, conflicts: Conflict[],
 *   conflict_count: number, left: Left[], left_count: number, index: boolean, git?: GitMove[], digest: string, cursor: string,
 *   target: string, widened?: string[], subject?: Step, passed?: Step[], prompt?: Summary, fork?: string, patches?: Patch[]}} Trip
 * @typedef {{kind: string, target_checkpoint_id?: string, target_step_id?: string, fork?: string, turn?: boolean, paths?: string[],
 *   keep?: string[], discard?: string[], from_present?: boolean, files_only?: boolean, from_start?: boolean}} Travel
 * @typedef {{dir: string, run: string, branch: string, source: string, state: string, latest: string, changed: number, pending: number}} Fork
 * @typedef {Fork & {unsaved: Exclusion[], rebuilt?: Exclusion[], branch_kept?: string}} Removal
 * @typedef {{head: string, branch: string, last: string, reasons: string[], excluded: Exclusion[], hidden_stores: number,
 *   repositories: {folder: string, reason?: string}[], open_steps: (Step & {live: boolean})[], half_made_fork?: Fork,
 *   guards: {target: string, torn: boolean, active: boolean}[], vault: {on: boolean, trouble?: string, lost?: string},
 *   storage: Usage, changes: Touch[]}} Status
 */

/**
 * A Subject is something that has changed files: its route, and what to compare or narrow to.
 * @typedef {{route: string, from?: string, path?: string, renamed_from?: string}} Subject
 *
 * An Entry is a step, a checkpoint that was asked for or named, or edits outside any step.
 * @typedef {{key: string, seq: number, time: string, step?: Step, mark?: Summary, edits?: Edits}} Entry
 *
 * A View is the run that the page shows, for as long as it does. Every action goes through one.
 * @typedef {object} View
 * @property {import("./api.js").Client} client
 * @property {import("./story.js").Story} story what the timeline lists
 * @property {import("./story.js").Story} own the run's story, which a search does not replace
 * @property {Runs} runs as last read
 * @property {(run: string, toNewest?: boolean) => void} wrote tells the page that an action has changed a run
 */

export {};
