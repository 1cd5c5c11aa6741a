/** What a peer's own connection is set to. In WAL mode, only FULL and EXTRA sync each commit. */
export function sqliteDurability(connection) {
  const read = (name) => connection.prepare(`PRAGMA ${name}`).get()[name];
  const level = ["OFF", "NORMAL", "FULL", "EXTRA"][read("synchronous")];
  return `SQLite ${read("journal_mode").toUpperCase()}, synchronous=${level}`;
}
