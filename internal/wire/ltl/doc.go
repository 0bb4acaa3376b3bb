// Package ltl reads the Log Transfer Language in which ASE's Replication Agent
// sends its log, and answers the agent as a Replication Server would.
//
// [Serve] runs one link and hands over whole messages. A [Parser] cuts a message
// into commands, [Row.Next] cuts their rows into columns, and the methods of
// [Value] convert those.
//
// A message is bytes, not text: values are counted and never escaped, so nothing
// can be found in it by searching. It holds rows and the password hashes of
// logins, so it must not be logged; the errors of this package may be.
//
// Real traffic is known for ASE 16.0 on x86 only: begin, commit, rollback,
// "rollback to", purge, insert, update and delete. The rest of the grammar comes
// from SAP's Replication Server Design Guide, and guesses are marked as such.
package ltl
