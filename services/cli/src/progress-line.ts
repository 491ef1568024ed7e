import { printable } from '@weir/weir';

const ERASE_LINE = '\r\u001b[2K';

export interface Screen {
  write(text: string): void;
  /** Undefined when this is not a terminal that can redraw a line. */
  columns(): number | undefined;
}

/** One line at the foot of a terminal, redrawn in place below whatever is logged. Elsewhere, nothing. */
export class ProgressLine {
  private shown = '';

  constructor(private readonly screen: Screen) {}

  get isVisible(): boolean {
    return this.screen.columns() !== undefined;
  }

  update(text: string): void {
    const columns = this.screen.columns();
    if (columns === undefined) return;
    // A line that wraps cannot be erased.
    const next = printable(text).slice(0, columns - 1);
    if (next !== this.shown) this.screen.write(ERASE_LINE + next);
    this.shown = next;
  }

  clear(): void {
    this.update('');
  }

  /** Takes the line away while `write` puts whole lines on the terminal. */
  above(write: () => void): void {
    const text = this.shown;
    this.clear();
    write();
    this.update(text);
  }
}
