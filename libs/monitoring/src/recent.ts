/** The last few of something, oldest first. */
export class Recent<T> {
  private readonly kept: T[] = [];

  constructor(private readonly capacity: number) {}

  get items(): readonly T[] {
    return this.kept;
  }

  add(item: T): void {
    if (this.kept.push(item) > this.capacity) this.kept.shift();
  }
}
