package ase

import (
	"fmt"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/disk"
)

// This file shows a database's storage to clients: by dbcc log, loginfo and three system tables.

// listLog is dbcc log.
func (s *session) listLog(args []expr) {
	s.needRole("sa_role")
	s.needRole("sybase_ts_role")
	numbers := []int{s.db.id, 0, 0, 0, 0, -1, 0}
	for i, arg := range args {
		v := arg.eval()
		if named := s.srv.database(v.S); i == 0 && named != nil {
			v = num(named.id)
		} else if i >= len(numbers) || v.Null || !arg.typ.Kind.IsInteger() {
			panic(errorf(2560, "Incorrect parameter passed to DBCC LOG."))
		}
		numbers[i] = int(v.N)
	}
	db := s.databaseAt([]datum.Value{num(numbers[0])}, 0)
	if db.srv == nil {
		panic(errorf(2560, "Incorrect parameter passed to DBCC LOG: there is no database %d.", numbers[0]))
	} else if db.disk == nil {
		panic(unsupported("dbcc log of a database without devices"))
	}
	from := disk.Place{Page: uint32(numbers[2]), Row: numbers[3]}
	listing, err := db.disk.List(disk.Scan{Object: numbers[1], From: from, Count: numbers[4], Op: numbers[5], HeadersOnly: numbers[6] != 0})
	if err != nil {
		panic(errorf(2560, "Incorrect parameter passed to DBCC LOG: (%d,%d) is not in the log.", from.Page, from.Row))
	}
	if s.tracesToClient {
		listing.Print(db.id, func(line string) { s.out.message(&Error{Message: line, Line: 1}) })
	}
	s.dbccCompleted()
}

// trace is dbcc traceon and traceoff. The one flag sends what dbcc prints to the client, and not to the error log.
func (s *session) trace(flags []expr, on bool) {
	s.needRole("sa_role")
	for _, flag := range flags {
		if flag.eval().N != 3604 {
			panic(unsupported("trace flags other than 3604"))
		}
	}
	s.tracesToClient = on
	s.dbccCompleted()
}

func (s *session) dbccCompleted() {
	s.out.message(leveled(10, 2528, "DBCC execution completed. If DBCC printed error messages, contact a user with System Administrator (SA) role."))
}

// logInfo is the function loginfo.
func (s *session) logInfo(v []datum.Value) datum.Value {
	db := s.databaseAt(v, 0)
	if db.disk == nil {
		panic(unsupported("loginfo of a database without devices"))
	}
	e := db.disk.Extent()
	page, ok := map[string]uint32{
		"root_page": e.Last, "first_page": e.First, "stp_page": e.Point, "checkpoint_page": e.Checkpoint, "oldest_active_transaction_page": e.OldestOpen,
	}[v[1].S]
	if !ok {
		panic(unsupported("loginfo('" + v[1].S + "')"))
	}
	return num(bit(!s.srv.opts.MixedLog, int(page)))
}

func describeUsages(s *session, add put) {
	for _, db := range s.srv.databases {
		for i := 0; db.disk != nil && i < len(db.disk.Fragments()); i++ {
			f := db.disk.Fragments()[i]
			add(num(db.id), num(f.Segments), num(int(f.Start)), num(int(f.Pages)), num(f.Virtual), num(f.Device.Number))
		}
	}
}

func describeDevices(s *session, add put) {
	const physicalDisk, raw, file = 2, 2, 8
	for _, db := range s.srv.databases {
		for i := 0; db.disk != nil && i < len(db.disk.Devices()); i++ {
			d := db.disk.Devices()[i]
			add(zero, num(d.Size-1), num(physicalDisk), zero, str(d.Name), str(d.Path), num(d.Number), num(bit(d.Raw, raw)|bit(!d.Raw, file)))
		}
	}
}

func describePartitions(db *database, add put) {
	for _, o := range db.objects {
		if o.table != nil && o.pages != nil {
			first, last := o.pages.Ends()
			add(str(fmt.Sprint(o.name, "_", o.pages.Partition())), num(btoi(o.ordering() != nil)), num(o.id), num(o.pages.Partition()), num(int(first)), num(int(last)))
			for _, ix := range o.pages.Indexes {
				add(str(fmt.Sprint(o.name, "_", ix.Partition)), num(ix.ID), num(o.id), num(ix.Partition), zero, zero)
			}
		}
	}
}
