package repagent

import (
	"encoding/binary"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
)

// An origin queue id (OQID) is big-endian on every host, so that ids compare as bytes:
//
//	 0  generation
//	 2  timestamp of the record's page
//	 8  page and row of the record
//	14  page and row of the oldest open transaction's begin
//	20  that begin's time, in days since 1900 and ticks since midnight
//	28  zeros
const (
	queueIDSize = 32
	queueIDRow  = 12
	// locatorSize is that of an id as a Replication Server keeps it.
	locatorSize = 36
)

// queueID is what an agent reads from an id that it is given back.
type queueID struct {
	generation     uint16
	record, oldest translog.Position
}

var be = binary.BigEndian

func parseQueueID(b []byte) queueID {
	position := func(b []byte) translog.Position { return translog.At(be.Uint32(b), be.Uint16(b[4:])) }
	return queueID{be.Uint16(b), position(b[8:]), position(b[14:])}
}

// queueID returns a record's id. With no oldest transaction, that is the least id which the record could have.
func (e *encoder) queueID(at translog.Position, oldest *translog.Transaction) (id [queueIDSize]byte) {
	be.PutUint64(id[:], uint64(e.generation)<<48|at.Timestamp())
	be.PutUint32(id[8:], at.Page())
	be.PutUint16(id[queueIDRow:], at.Row())
	if oldest != nil {
		days, micros := oldest.Time.Split()
		be.PutUint32(id[14:], oldest.Begin.Page())
		be.PutUint16(id[18:], oldest.Begin.Row())
		be.PutUint32(id[20:], uint32(days))
		be.PutUint32(id[24:], uint32(datum.Ticks(micros)))
	}
	return id
}

// transactionID returns the part of a transaction's id that comes before the names of its server and database.
func (e *encoder) transactionID(t *translog.Transaction) (id [10]byte) {
	if e.cfg.OneTransactionID {
		return id
	}
	be.PutUint64(id[:], uint64(e.generation)<<48|t.Begin.Timestamp())
	be.PutUint16(id[8:], t.Begin.Row())
	return id
}
