package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// backlogGroup is how many changes of a large backlog are made by one request.
const backlogGroup = 1000

// backlog makes as many changes as the table has rows, whose ids are above first: half
// updates that set the status, a quarter inserts and a quarter deletes. They are mixed
// in groups, and each is to a different key, so that none of them cancel out.
func (r *rig) backlog(t table, rows, group, first int, status string) {
	for at := 0; at < rows; at += group {
		deleted, updated := first+at/4, first+(rows+at)/2
		r.ase("update %[1]s set status = '%[2]s', amount = amount + 1 where id > %[3]d and id <= %[4]d\n%[5]s\ndelete %[1]s where id > %[6]d and id <= %[7]d",
			t.name, status, updated, updated+group/2, t.insert(rows+deleted, rows+deleted+group/4), deleted, deleted+group/4)
	}
}

// drainJob times the delivery of a backlog. The table keeps its size, and its ids move
// up with each run.
func drainJob(r *rig, t table) {
	changes := backlogGroup * r.size(1000)
	r.numbers(changes + r.runs*changes/4)
	r.create(t, changes)
	r.pipeline(r.addr, t.name)
	r.catchUp()
	title := r.titled(fmt.Sprintf("Draining %s changes to %s", short(changes), t.name))
	spent := r.profile(title)
	var syphon, setBased, oneByOne series
	for run := range r.runs {
		syphon.add(r.drain(t, changes, run, spent))

		r.sql("vacuum analyze %s", t.name)
		setBased.add(r.setBasedUpsert(t, changes, (run+3)*changes/4))
		oneByOne.add(float64(changes) / r.upsertsPerSecond(t))
		r.sql("drop table twin, staging")
	}
	r.compare(title, "Syphon", syphon)
	r.compare(title, "PostgreSQL's set-based upsert", setBased)
	r.figure(title, series{float64(changes) / 1000}.over(syphon), "thousand/s")
	r.goal(title+": speed against the set-based upsert", setBased.over(syphon), "×", atLeast(0.6))
	r.goal(title+": speed against one upsert per transaction", oneByOne.over(syphon), "×", atLeast(20))
}

// drain makes a run's backlog, and returns the seconds that its delivery takes.
func (r *rig) drain(t table, changes, run int, spent *profile) float64 {
	first := run * changes / 4
	r.backlog(t, changes, backlogGroup, first, fmt.Sprint("run ", run))
	r.sql("vacuum analyze %s", t.name)
	seconds := r.profiled(spent, r.catchUp)
	r.expect(changes, "select count(*) from %s where id > %d", t.name, first+changes/4)
	r.expect(changes, "select count(*) from %s", t.name)
	r.expect(changes/2, "select count(*) from %s where status = 'run %d'", t.name, run)
	return seconds
}

func (t table) onConflict() string {
	assignments := table{columns: t.columns[1:]}.list(func(c column) string { return c.name + " = excluded." + c.name })
	return " on conflict (id) do update set " + assignments
}

// setBasedUpsert times one statement that writes a staging table, already
// filled, into a twin of the table that has half of its keys.
func (r *rig) setBasedUpsert(t table, rows, middle int) float64 {
	r.sql(`create unlogged table staging as select * from %[1]s order by id;
		create table twin (like %[1]s);
		insert into twin select * from staging where id <= %[2]d;
		alter table twin add primary key (id)`, t.name, middle)
	r.sql("vacuum analyze twin, staging")
	seconds := r.timed(func() { r.sql("insert into twin select * from staging%s", t.onConflict()) })
	r.expect(rows, "select count(*) from twin")
	return seconds
}

var pgbenchRate = regexp.MustCompile(`tps = ([\d.]+)`)

// upsertsPerSecond is the rate of one client that commits each prepared upsert.
func (r *rig) upsertsPerSecond(t table) float64 {
	values := strings.Split(r.sql("select concat_ws('|', %s) from twin limit 1", t.list(func(c column) string { return "quote_nullable(" + c.name + ")" })), "|")
	// pgbench would take the minutes and seconds of a time for its variables.
	constants := strings.ReplaceAll(strings.Join(values[1:], ", "), ":", "")
	script := fmt.Sprintf("\\set id random(%s)\ninsert into twin values (:id, %s)%s;\n", r.sql("select min(id) || ', ' || max(id) from twin"), constants, t.onConflict())
	must(os.WriteFile(filepath.Join(r.dir, "upsert.sql"), []byte(script), 0o600))
	out := r.command(r.server.Program("pgbench"), "-n", "-M", "prepared", "-t", strconv.Itoa(r.size(5000)), "-f", "upsert.sql", r.pgURL)
	m := pgbenchRate.FindStringSubmatch(out)
	if m == nil {
		must(fmt.Errorf("pgbench gave no rate:\n%s", out))
	}
	return got(strconv.ParseFloat(m[1], 64))
}
