// What is selected on a map, in step with Python and with linked maps.
//
// The `choice` is what the user has lassoed, clicked or found, if anything. The `selection` is those of its rows that
// pass the filters; or, with no choice, all that pass. A choice that `isExact`, such as a click, ignores the filters.
// Each selection has a ticket, by which Python's answer to it is recognised.
// An echo copies the selection of a linked map. A repeat carries one over to new points.
// One that `isNamed` was given to Python as names, so Python itself repeats it.
import { search } from "./search.js";

const NO_ROWS = new Uint32Array();

export class Selector {
  // The view has `points`, `filters`, a `search` box, its `linked` views, its `host`, and showSelection().
  constructor(view) {
    Object.assign(this, { view, choice: null, selection: { rows: NO_ROWS } });
    this.tickets = { prefix: `${Math.random().toString(36)} `, count: 0 };
  }

  get points() {
    return this.view.points;
  }

  nextTicket() {
    return this.tickets.prefix + ++this.tickets.count;
  }

  // Choose these rows. `choice` may have a `search`, with `isEntered` and the rows to list `first`; or `isExact`.
  choose(rows, { isEcho, isRepeat, ...choice } = {}) {
    this.choice = rows.length || choice.search ? { ...choice, rows: Uint32Array.from(rows) } : null;
    if (!choice.search) this.view.search.value = "";
    this.apply({ isEcho, isRepeat });
  }

  // Ask Python to select points, of which some are beyond the sample. A key is a name, or [type, name].
  chooseByName(keys) {
    this.view.host.send?.({ named: keys, ticket: this.nextTicket(), filters: this.view.filters.states });
  }

  // Typing shows every match. Enter narrows them to the entity of exactly that name, if there is one.
  find(isEntered, isRepeat) {
    const text = this.view.search.value.trim();
    if (!text) return this.choose([]);
    const { all, exact } = search(this.points, text);
    this.choose(isEntered && exact.length ? exact : all, { search: text, isEntered, isRepeat, first: exact });
  }

  clear() {
    this.view.filters.restore();
    this.choose([]);
  }

  // The user has changed a filter. It narrows a group of points, and takes the place of a single one.
  refilter(isFinal) {
    const { choice } = this;
    if (choice?.isExact) this.choice = choice.rows.length > 1 ? { rows: choice.rows } : null;
    this.apply({ isPreview: !isFinal });
  }

  // Work out the selection and show it. Unless it is a preview, tell Python and linked maps.
  apply({ isEcho, isRepeat, isPreview }) {
    const { view, points, choice, selection: before } = this, passes = view.filters.test;
    let rows = choice?.rows ?? NO_ROWS;
    if (passes && !choice?.isExact) rows = choice ? rows.filter(passes) : points.where(passes);
    if (choice || passes || before.rows.length || before.search || before.passes || before.isNamed || before.isPreview || this.fromPython) {
      const ticket = this.nextTicket(), first = passes ? choice?.first?.filter(passes) : choice?.first;
      const request = {
        ticket, search: choice?.search, is_entered: choice?.isEntered, is_echo: isEcho, is_repeat: isRepeat,
        filters: view.filters.states, has_choice: Boolean(choice), is_exact: choice?.isExact, frame: points.key, table: points.table,
      };
      if (!isPreview) view.host.send?.(request, [rows.buffer]);
      this.fromPython = null;
      this.selection = { ...choice, rows, first, passes, ticket, isPreview, isEcho: isEcho && !isRepeat };
      view.showSelection();
    }
    for (const other of isEcho || isPreview ? [] : view.linked) other.selector.echo(view);
  }

  // Copy the selection of a linked map.
  echo(leader) {
    this.choose(this.points.matching(leader.points, leader.selector.selection.rows), { isEcho: true, isExact: true });
  }

  // Take Python's selection. Python sends back each one made here, so those that have been replaced since are ignored.
  receive(selection) {
    const { ticket } = selection, { prefix, count } = this.tickets, shown = this.selection;
    const isOutdated = selection.is_named && selection.is_repeat && shown.ticket && shown.ticket !== ticket && this.fromPython?.ticket !== ticket;
    const isReplaced = isOutdated || (ticket?.startsWith(prefix) && ticket !== prefix + count);
    this.fromPython = ticket && !isReplaced ? selection : null;
    if (this.points && this.fromPython?.table === this.points.table) this.adopt();
  }

  adopt() {
    const { view, fromPython } = this;
    const { ticket, rows, search: text, is_entered: isEntered, is_echo: isEcho, is_repeat: isRepeat, is_named: isNamed } = fromPython;
    this.fromPython = null;
    if (ticket === this.selection.ticket && !isNamed) return;
    view.search.value = text ?? "";
    view.filters.restore(fromPython.filters);
    const passes = view.filters.test, found = text && search(this.points, text);
    const hasChoice = fromPython.has_choice ?? (rows.length > 0 || isNamed);
    this.choice = hasChoice ? { rows, search: text, isEntered, isExact: fromPython.is_exact } : null;
    if (found) Object.assign(this.choice, { rows: isEntered && found.exact.length ? found.exact : found.all, first: found.exact });
    const first = passes ? this.choice?.first?.filter(passes) : this.choice?.first;
    this.selection = { ...this.choice, rows, first, passes, ticket, isNamed, isEcho: isEcho && !isRepeat, isFromPython: true };
    view.showSelection();
  }

  // Set the first selection. It is Python's, unless the user has meanwhile made one on a linked map.
  takeUp() {
    const { view, fromPython } = this;
    const leader = view.linked.find(({ selector: { selection } }) => selection.rows.length && !(fromPython && selection.isFromPython));
    if (leader) return this.echo(leader);
    if (!fromPython || (fromPython.is_named && fromPython.table !== this.points.table)) return;
    if (fromPython.table === this.points.table) return this.adopt();
    view.filters.restore(fromPython.filters);
    if (fromPython.search) {
      view.search.value = fromPython.search;
      this.find(fromPython.is_entered, true);
    } else if (fromPython.has_choice === false) this.apply({ isRepeat: true });
    else if (fromPython.rows.length) view.host.send({ carry_to: this.points.key }); // only Python has the old points
  }

  // Select the same entities again, now that the points have replaced those of `before`.
  carry(before) {
    const { choice, selection } = this, leader = this.view.linked.find(({ selector }) => selector.selection.rows.length);
    if (choice) this.choice = { ...choice, rows: choice.search ? NO_ROWS : this.points.matching(before, choice.rows) };
    if (this.fromPython?.table === this.points.table) this.adopt();
    else if (selection.isNamed) this.selection = { ...selection, rows: this.choice.rows, passes: this.view.filters.test };
    else if (choice?.search) this.find(choice.isEntered, true);
    else if (leader && (selection.isEcho || !selection.rows.length)) this.echo(leader);
    else if (choice || selection.passes) this.apply({ isEcho: true, isRepeat: true });
  }
}
