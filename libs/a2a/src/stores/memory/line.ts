/** What stands in one line at a time. */
export interface InLine<T extends InLine<T>> {
  line?: Line<T>;
  ahead?: T;
  behind?: T;
}

/** Members in order of arrival. A `Set` that is emptied from the front takes ever longer to find its first. */
export class Line<T extends InLine<T>> {
  private first: T | undefined;
  private last: T | undefined;

  /** Moves the member to the end of this line, unless it stands here already. */
  join(member: T): void {
    if (member.line === this) return;
    member.line?.leave(member);
    member.line = this;
    member.ahead = this.last;
    if (this.last) this.last.behind = member;
    else this.first = member;
    this.last = member;
  }

  leave(member: T): void {
    const { ahead, behind } = member;
    if (ahead) ahead.behind = behind;
    else this.first = behind;
    if (behind) behind.ahead = ahead;
    else this.last = ahead;
    member.line = member.ahead = member.behind = undefined;
  }

  /** The member that was just given may leave. */
  *[Symbol.iterator](): Iterator<T> {
    for (let member = this.first, next; member; member = next) {
      next = member.behind;
      yield member;
    }
  }
}
