package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sync/errgroup"
)

// copyJob times each way of filling a new table and building its primary key.
func copyJob(r *rig, t table) {
	rows := r.size(1_000_000)
	r.numbers(rows)
	r.create(t, rows)
	r.pipeline(r.addr, t.name)
	r.preparePeers(t, rows)
	var ceiling series
	peers := r.copyPeers(t, rows)
	times := make([]series, len(peers))
	title := fmt.Sprintf("Copy of %s rows of %s", short(rows), t.name)
	spent := r.profile(title)
	for run := range r.runs {
		ceiling.add(float64(rows) / r.timed(func() { r.scan(t) }) / 1e6)
		for turn := range peers {
			i := (turn + run) % len(peers) // each goes first in some run
			if p := peers[i]; i == 0 {
				times[i].add(r.profiled(spent, p.run))
			} else {
				times[i].add(r.timed(p.run))
			}
			r.expect(rows, "select count(*) from %s where id > 0 and exists (select from pg_constraint where conrelid = '%[1]s'::regclass and contype = 'p')", t.name)
			r.syphon("teardown", "p.yaml")
			r.sql("drop table %s", t.name)
		}
	}
	for i, p := range peers {
		r.compare(title, p.name, times[i])
	}
	r.goal(title+": time against binary `\\copy`", times[0].over(times[1]), "×", atMost(1.25))
	for i, p := range peers[2:] {
		r.figure(title+": speed against "+p.name, times[2+i].over(times[0]), "×")
	}
	if t.name == orders.name {
		r.goal("The simulator's own scan of orders", ceiling, "M rows/s", atLeast(2))
	} else {
		r.figure("The simulator's own scan of "+t.name, ceiling, "M rows/s")
	}
}

// scan reads the table and does nothing with it.
func (r *rig) scan(t table) {
	results := got(r.connectASE().Query(r.ctx, "select * from "+t.name))
	must(results.Drain())
}

// preparePeers has Syphon copy the table once, which gives the peers their
// column types and the ready file.
func (r *rig) preparePeers(t table, rows int) {
	r.catchUp()
	r.psql(fmt.Sprintf(`\copy (select * from %s order by id) to ready.bin binary`, t.name))
	for n := range streams {
		r.psql(fmt.Sprintf(`\copy (%s order by id) to ready%d.bin binary`, share(t, rows, n), n))
	}
	r.syphon("teardown", "p.yaml")
	host, port, err := net.SplitHostPort(r.addr)
	must(err)
	conf := fmt.Sprintf("[sim]\nhost = %s\nport = %s\ntds version = 5.0\nclient charset = UTF-8\ninitial block size = %d\n", host, port, peerPacketSize)
	must(os.WriteFile(filepath.Join(r.dir, "freetds.conf"), []byte(conf), 0o644))
	columns := r.sql("select string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' order by attnum) from pg_attribute where attrelid = '%s'::regclass and attnum > 0", t.name)
	// Without an estimate of its own, tds_fdw runs the whole query twice.
	r.sql(`create table shape (like %[1]s); drop table %[1]s;
		create extension tds_fdw;
		create server sim foreign data wrapper tds_fdw options (servername '%[2]s', port '%[3]s', database 'demo', tds_version '5.0', character_set 'UTF-8');
		create user mapping for public server sim options (username 'sa', password 'sybase');
		create foreign table remote (%[4]s) server sim options (table_name '%[1]s', use_remote_estimate '0', local_tuple_estimate '1000000')`,
		t.name, host, port, columns)
}

// streams is how many connections Syphon copies a table over, by default.
const streams = 4

// share selects the rows of one stream.
func share(t table, rows, n int) string {
	return fmt.Sprintf("select * from %s where id > %d and id <= %d", t.name, n*rows/streams, (n+1)*rows/streams)
}

// peerPacketSize is the largest that FreeTDS asks for.
const peerPacketSize = 32256

func (r *rig) psql(commands ...string) { must(r.tryPsql(commands...)) }

func (r *rig) tryPsql(commands ...string) error {
	args := []string{"-X", "-q", "-v", "ON_ERROR_STOP=1", r.pgURL}
	for _, c := range commands {
		args = append(args, "-c", c)
	}
	_, err := r.tryCommand(r.server.Program("psql"), args...)
	return err
}

type peer struct {
	name string
	run  func()
}

// copyPeers has Syphon first, and PostgreSQL alone second.
func (r *rig) copyPeers(t table, rows int) []peer {
	load := func(how string) {
		r.psql("create table "+t.name+" (like shape)", how, "alter table "+t.name+" add primary key (id)")
	}
	loadAtOnce := func(how func(n int) string) {
		r.psql("create table " + t.name + " (like shape)")
		var group errgroup.Group
		for n := range streams {
			group.Go(func() error { return r.tryPsql(how(n)) })
		}
		must(group.Wait())
		r.psql("alter table " + t.name + " add primary key (id)")
	}
	freebcp := fmt.Sprintf("freebcp demo.dbo.%s out %%s -c -S sim -U sa -P sybase -A %d", t.name, peerPacketSize)
	return []peer{
		{"Syphon", r.catchUp},
		{"binary \\copy from a ready file", func() { load(`\copy ` + t.name + " from ready.bin binary") }},
		{"freebcp piped into \\copy", func() {
			load(fmt.Sprintf(`\copy %s from program '%s 3>&1 >/dev/null' null ''`, t.name, fmt.Sprintf(freebcp, "/dev/fd/3")))
		}},
		{"freebcp piped, four at once", func() {
			loadAtOnce(func(n int) string {
				return fmt.Sprintf(`\copy %s from program 'freebcp "%s" queryout /dev/fd/3 -c -S sim -D demo -U sa -P sybase -A %d 3>&1 >/dev/null' null ''`, t.name, share(t, rows, n), peerPacketSize)
			})
		}},
		{"binary \\copy, four at once", func() {
			loadAtOnce(func(n int) string { return fmt.Sprintf(`\copy %s from ready%d.bin binary`, t.name, n) })
		}},
		{"freebcp, then \\copy", func() {
			r.command("sh", "-c", fmt.Sprintf(freebcp, "rows.txt"))
			load(`\copy ` + t.name + " from rows.txt null ''")
		}},
		{"tds_fdw", func() { load("insert into " + t.name + " select * from remote") }},
	}
}

var encodeLine = regexp.MustCompile(`([\d.]+) allocs/query\s+([\d.]+) rows/s`)

// encodeJob runs the Go benchmark of the path from TDS packets to COPY bytes.
func encodeJob(r *rig) {
	lines := r.goBenchmark("target/postgres", "BenchmarkTDSToCopy", r.size(10), encodeLine)
	var allocations, rates series
	for _, line := range lines {
		allocations.add(got(strconv.ParseFloat(line[1], 64)))
		rates.add(got(strconv.ParseFloat(line[2], 64)) / 1e6)
	}
	r.goal("TDS row to COPY bytes, on one core", rates, "M rows/s", atLeast(5))
	r.goal("TDS row to COPY bytes: allocations in a query of 1M rows", allocations, "", atMost(1000))
}
