import { connect, type Socket } from 'node:net';
import { setTimeout } from 'node:timers';
import { StoreUnavailableError } from '../../job/errors.js';
import { callTimeoutMs } from '../contract/constants.js';
import { parseStats } from './protocol.js';
import { ProtocolError, ReplyParser, type Reply } from './reply-parser.js';

const TICK_MS = 250;
// The server needs about a millisecond for this many replies.
const LONG_BACKLOG = 128;
// Every socket reads into this, and its bytes are copied out at once.
const inbox = Buffer.allocUnsafe(256 * 1024);

/** How long a server may leave a command unanswered, so that the call still fails in time. */
export const SILENCE_MS = callTimeoutMs() - 3 * TICK_MS;

/** Where a server listens. */
export interface Address {
  host: string;
  port: number;
  /** `host:port`. */
  label: string;
}

interface Batch {
  /** Replies to `use`, `watch` and `ignore`, which the caller did not ask for. */
  preamble: number;
  left: number;
  replies: Reply[];
  resolve: (replies: Reply[]) => void;
  reject: (error: Error) => void;
}

/** Where a batch of commands applies, and where its replies gather even if the connection ends half way. */
export interface BatchOptions {
  use?: string;
  watch?: readonly string[];
  replies?: Reply[];
}

/** One socket to beanstalkd, with any number of commands in flight. It never reconnects: its reservations end with it. */
export class Connection {
  /** The largest body that the server both accepts and can read back from its log. */
  maxBodyBytes = 0;
  hasLog = false;
  /** Why it ended. */
  error?: StoreUnavailableError;
  /** It ended because the server did not answer. */
  timedOut = false;
  private readonly socket: Socket;
  private readonly parser = new ReplyParser((reply) => this.receive(reply));
  private readonly batches: Batch[] = [];
  private using = 'default';
  private watching: readonly string[] = ['default'];
  private watchdog?: NodeJS.Timeout;
  private silentMs = 0;
  private tasks = 0;

  constructor(
    readonly address: Address,
    private patienceMs: number,
    private readonly onEnd: (connection: Connection) => void,
  ) {
    const onread = { buffer: inbox, callback: (size: number) => this.read(size) };
    this.socket = connect({ ...address, noDelay: true, keepAlive: true, keepAliveInitialDelay: 10_000, onread })
      .on('error', (error: NodeJS.ErrnoException) => this.close(error.code ?? error.message))
      .on('end', () => this.close('it closed the connection'));
  }

  /** How many batches are waiting for replies, and tasks are under way. */
  get load(): number {
    return this.batches.length + this.tasks;
  }

  /** Runs a task of several batches, and counts as busy between them too. */
  async during<T>(task: () => Promise<T>): Promise<T> {
    this.tasks++;
    try {
      return await task();
    } finally {
      this.tasks--;
    }
  }

  /** Learns the server's limits, and makes sure that it has `reserve-job`. */
  async greet(): Promise<this> {
    const [reply, probe] = await this.send(['stats', 'reserve-job 0']);
    const stats = parseStats(reply);
    if (!stats || probe.status !== 'NOT_FOUND') {
      throw this.close(`beanstalkd 1.12 or later is needed, but its version is ${stats?.version ?? 'unknown'}`);
    }
    this.maxBodyBytes = Number(stats['max-job-size']) - 2;
    this.hasLog = stats['binlog-current-index'] !== '0';
    this.patienceMs = SILENCE_MS;
    return this;
  }

  /** Sends the commands in one write, and answers for each in order. */
  send(commands: readonly string[], { use, watch, replies = [] }: BatchOptions = {}): Promise<Reply[]> {
    if (this.error) return Promise.reject(this.error);
    if (commands.length === 0) return Promise.resolve(replies);
    const preamble = this.switchTubes(use, watch);
    this.socket.write(`${(preamble.length > 0 ? [...preamble, ...commands] : commands).join('\r\n')}\r\n`);
    this.watchdog ??= setInterval(() => this.tick(), TICK_MS);
    return new Promise((resolve, reject) => {
      if (this.batches.length === 0) this.silentMs = 0;
      this.batches.push({ preamble: preamble.length, left: commands.length, replies, resolve, reject });
    });
  }

  close(reason = 'the adapter was closed'): StoreUnavailableError {
    if (this.error) return this.error;
    this.error = new StoreUnavailableError(`beanstalkd at ${this.address.label} is unavailable: ${reason}.`);
    clearInterval(this.watchdog);
    // A reset discards what is still unsent, so that a call which has failed is not delivered later.
    if (this.batches.length > 0 && this.socket.readyState === 'open') this.socket.resetAndDestroy();
    else this.socket.destroy();
    for (const batch of this.batches.splice(0)) batch.reject(this.error);
    this.onEnd(this);
    return this.error;
  }

  /** Closes without a reset, which the server would log. It is for a connection that only waits in `reserve`. */
  hangUp(): void {
    this.socket.destroy();
    this.close();
  }

  private switchTubes(use = this.using, watch = this.watching): string[] {
    const commands = use === this.using ? [] : [`use ${use}`];
    if (watch !== this.watching) {
      for (const tube of watch) if (!this.watching.includes(tube)) commands.push(`watch ${tube}`);
      for (const tube of this.watching) if (!watch.includes(tube)) commands.push(`ignore ${tube}`);
    }
    this.using = use;
    this.watching = watch;
    return commands;
  }

  /**
   * Answers whether to read on at once. The server writes each reply by itself, and waking this process for each takes
   * much of its time, so the replies to a long backlog are left to gather.
   */
  private read(size: number): boolean {
    this.silentMs = 0;
    try {
      this.parser.push(Buffer.from(inbox.subarray(0, size)));
    } catch (error) {
      this.close(`it does not answer as beanstalkd does: ${(error as Error).message}`);
    }
    const backlog = this.batches.reduce((sum, { left }) => sum + left, 0);
    if (backlog < LONG_BACKLOG || size > inbox.length / 8) return true;
    setTimeout(() => this.socket.resume(), 1);
    return false;
  }

  private receive(reply: Reply): void {
    const batch = this.batches[0];
    if (!batch) throw new ProtocolError('it sent a reply to no command');
    if (batch.preamble > 0) {
      batch.preamble--;
      if (reply.status !== 'USING' && reply.status !== 'WATCHING') throw new ProtocolError(reply.status);
      return;
    }
    batch.replies.push(reply);
    if (--batch.left === 0) this.batches.shift()!.resolve(batch.replies);
  }

  /** Counts ticks and not time, so that a blocked event loop is not mistaken for a silent server. */
  private tick(): void {
    if (this.batches.length === 0) {
      clearInterval(this.watchdog);
      this.watchdog = undefined;
    } else if ((this.silentMs += TICK_MS) > this.patienceMs) {
      this.timedOut = true;
      this.close(`it did not answer within ${this.patienceMs} ms`);
    }
  }
}
