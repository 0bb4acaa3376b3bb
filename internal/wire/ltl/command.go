package ltl

import "strconv"

// Kind says what a command does.
type Kind uint8

// The kinds of command.
const (
	Begin     Kind = iota
	Commit         // of the whole transaction
	Rollback       // likewise
	Undo           // of part of a transaction, which stays open
	Purge          // the transactions that began before To will never end
	Insert         // After is the row
	Update         // Before is the row; After has the changed columns, if any
	Delete         // Before is the row
	Truncate       // of a table, or of some partitions
	DataRow        // After is the row that the next WriteText commands change
	WriteText      // After has a piece of a long value
	Execute        // a replicated procedure ran
	Dump           // the database or its log was dumped
)

var kindNames = [...]string{
	"begin", "commit", "rollback", "undo", "purge", "insert", "update", "delete",
	"truncate", "datarow", "writetext", "execute", "dump",
}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return "kind " + strconv.Itoa(int(k))
}

// Command is one "distribute" command. Its slices point into the message, and
// its names are in the agent's character set.
type Command struct {
	Kind Kind
	At   OQID
	// Tx is the transaction's id, as hex digits without 0x. It is nil on a Purge,
	// and may be on a Dump.
	Tx []byte
	// Time is in microseconds since 1970, in no zone, or 0 if absent. It can be
	// many seconds old, so it orders nothing.
	Time int64
	// Name is that of the transaction on a Begin, and of the procedure on an
	// Execute. User is set on a Begin. Either may be absent.
	Name, User []byte
	// Owner may be absent.
	Owner, Table  []byte
	Before, After Row
	// Partial is set on a Truncate that names partitions.
	Partial bool
	// An Undo discards the transaction's records from From to To, inclusive.
	// A Purge has only To. Compare them by [OQID.ComparePlace]: their other
	// bytes may be zero.
	From, To OQID
}
