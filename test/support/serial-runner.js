import TestRunner from 'jest-runner';

/** Runs one file at a time. Each fault suite fills the machine with processes of its own. */
export default class SerialRunner extends TestRunner {
  isSerial = true;
}
