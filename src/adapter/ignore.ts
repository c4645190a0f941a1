/** The handler for a failure that another call will report, or that nobody is left to hear of. */
export function ignore(): void {}
