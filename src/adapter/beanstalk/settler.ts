import { fitsIn } from '../../job/fits-in.js';
import type { Outcome } from '../contract/working.js';
import type { Holds } from '../holds.js';
import type { AdapterContext } from '../job-adapter.js';
import type { Connection } from './connection.js';
import { whereAvailable } from './fleet.js';
import type { Entry, Format, Move } from './format.js';
import { sendPuts, wasPut, type Put } from './producer.js';
import { put, seconds } from './protocol.js';
import { lapsed, type Reservation } from './reservation.js';

const APPLIED = new Set(['DELETED', 'RELEASED', 'BURIED']);

interface Settlement {
  index: number;
  outcome: Exclude<Outcome, { type: 'checkpoint' }>;
  hold: Reservation;
}

type Succession = Settlement & Put & Exclude<Move, { commands: string[] }> & { fits: boolean };

/** The commands of one settlement. The reply to that at `verdict` says whether it was applied. */
interface Script {
  index: number;
  commands: string[];
  verdict: number;
}

/** Turns outcomes into commands on the connections that reserved their jobs. */
export class Settler {
  constructor(
    private readonly format: Format,
    private readonly holds: Holds<Reservation>,
    private readonly logger: AdapterContext['logger'],
  ) {}

  /** Returns the indexes of the outcomes whose reservation was gone. */
  async settle(worker: string, outcomes: readonly Outcome[]): Promise<number[]> {
    const applied = new Uint8Array(outcomes.length);
    const byConnection = new Map<Connection, Settlement[]>();
    outcomes.forEach((outcome, index) => {
      const hold = this.holds.fenced(worker, outcome);
      if (!hold) return;
      if (outcome.type === 'checkpoint') return void (applied[index] = 1);
      this.holds.drop(hold);
      if (!byConnection.has(hold.connection)) byConnection.set(hold.connection, []);
      byConnection.get(hold.connection)!.push({ index, outcome, hold });
    });
    await whereAvailable([...byConnection], ([connection, settlements]) =>
      connection.during(() => this.store(connection, settlements, applied)),
    );
    return [...applied.keys()].filter((index) => !applied[index]);
  }

  /** While the leases are fresh it sends before it first waits, so that a claim which follows meets the outcomes. */
  private async store(connection: Connection, settlements: Settlement[], applied: Uint8Array): Promise<void> {
    // `delete` and `kick-job` also work on a job that has timed out.
    const testing = lapsed(settlements.map(({ hold }) => hold));
    const lost = testing && (await testing);
    const scripts: Script[] = [];
    const successions: Succession[] = [];
    for (const settlement of settlements) {
      const { index, outcome, hold } = settlement;
      if (lost?.has(hold)) continue;
      const move: Move =
        outcome.type === 'completed'
          ? { commands: [`delete ${hold.brokerId}`] }
          : this.format.move(outcome, hold.entry, hold.brokerId);
      if ('commands' in move) scripts.push({ index, commands: move.commands, verdict: 0 });
      else successions.push({ ...settlement, ...move, ...this.putOf(move.successor, move.delayMs, connection) });
    }
    await Promise.all([run(connection, scripts, applied), this.replace(connection, successions, applied)]);
  }

  private putOf(successor: Entry, delayMs: number, { maxBodyBytes }: Connection): Put & { fits: boolean } {
    const body = this.format.write(successor, maxBodyBytes);
    const command = put(successor.priority, delayMs, successor.ttr, body);
    return { tube: this.format.tubeOf(successor), command, fits: fitsIn(body, maxBodyBytes) };
  }

  /** A job is deleted only once the server has said that its successor is stored. */
  private async replace(connection: Connection, successions: Succession[], applied: Uint8Array): Promise<void> {
    const answers = await sendPuts(
      connection,
      successions.filter(({ fits }) => fits),
    );
    let next = 0;
    const scripts = successions.map((succession): Script => {
      const { index, hold, fits, afterPut } = succession;
      const answer = fits ? answers[next++] : undefined;
      const commands =
        answer && wasPut(answer)
          ? [...(afterPut?.(answer.value) ?? []), `delete ${hold.brokerId}`]
          : [this.keep(succession, answer?.status ?? 'JOB_TOO_BIG')];
      return { index, commands, verdict: commands.length - 1 };
    });
    await run(connection, scripts, applied);
  }

  /** The command that keeps a job whose successor the server would not take. */
  private keep({ outcome, hold: { id, brokerId, entry, connection } }: Settlement, status: string): string {
    this.logger.warn(
      `beanstalkd at ${connection.address.label} cannot store the new state of job ${id} (${status}). ` +
        'The job is kept as it was before this run.',
    );
    // With its log full, the server drops a job that it fails to release or bury. Left alone, the job times out.
    if (status === 'OUT_OF_MEMORY') return `touch ${brokerId}`;
    if (outcome.type === 'dead' || status === 'JOB_TOO_BIG') return `bury ${brokerId} ${entry.priority}`;
    // The attempt is not counted, so without a wait the job could run in a tight loop.
    return `release ${brokerId} ${entry.priority} ${seconds(('delayMs' in outcome && outcome.delayMs) || 1)}`;
  }
}

async function run(connection: Connection, scripts: Script[], applied: Uint8Array): Promise<void> {
  const replies = await connection.send(scripts.flatMap(({ commands }) => commands));
  let first = 0;
  for (const { index, commands, verdict } of scripts) {
    applied[index] = Number(APPLIED.has(replies[first + verdict].status));
    first += commands.length;
  }
}
