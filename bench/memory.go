package main

import (
	"crypto/md5"
	"fmt"
	"strings"
)

func memoryJob(r *rig) {
	small, large, transaction := r.size(1_000_000), r.size(10_000_000), r.size(2_000_000)
	r.numbers(large)
	tables := []table{{"small", orders.columns}, {"large", orders.columns}}
	var times, memory, ready [2]series
	var verifying series
	profiles := [2]*profile{new(profile), r.profile(fmt.Sprintf("Copy of %s rows of orders", short(large)))}
	for i, rows := range []int{small, large} {
		r.create(tables[i], rows)
	}
	for run := range r.runs {
		for i, rows := range []int{small, large} {
			r.pipeline(r.addr, tables[i].name)
			seconds, megabytes := r.catchUpMeasured(profiles[i])
			times[i].add(seconds)
			memory[i].add(megabytes)
			r.expect(rows, "select count(*) from %s", tables[i].name)
			if rows == large {
				_, megabytes = r.measured(new(profile), "verify", "p.yaml")
				verifying.add(megabytes)
			}
			r.syphon("teardown", "p.yaml")
			ready[i].add(r.loadAgain(tables[i].name, run == 0))
		}
	}
	r.goal(fmt.Sprintf("Copy of %s rows: peak memory", short(large)), memory[1], "MB", atMost(150))
	r.goal(fmt.Sprintf("Copy of %s rows: time against %s rows", short(large), short(small)), times[1].over(times[0]), "×", atMost(11))
	r.figure(fmt.Sprintf("Binary `\\copy` of %s rows: time against %s rows", short(large), short(small)), ready[1].over(ready[0]), "×")
	r.figure(fmt.Sprintf("Copy of %s rows: time against binary `\\copy`", short(large)), times[1].over(ready[1]), "×")
	r.goal(fmt.Sprintf("Verify of %s rows: peak memory", short(large)), verifying, "MB", atMost(150))

	r.ase("drop table large")
	r.grow(tables[0], small, transaction)
	r.transactionMemory("small", transaction, 150)
}

func (r *rig) transactionMemory(name string, rows int, mostMegabytes float64) {
	r.pipeline(r.addr, name)
	r.catchUp()
	var held series
	for run := range r.runs {
		r.ase("update %s set status = 'run %d'", name, run)
		_, megabytes := r.catchUpMeasured(new(profile))
		held.add(megabytes)
		r.expect(rows, "select count(*) from %s where status = 'run %d'", name, run)
		r.sql("vacuum %s", name)
	}
	r.goal(r.titled(fmt.Sprintf("One transaction that updates %s rows: peak memory", short(rows))), held, "MB", atMost(mostMegabytes))
}

// loadAgain times PostgreSQL alone at filling a table that Syphon has copied, and drops it.
func (r *rig) loadAgain(name string, first bool) float64 {
	if first {
		r.psql(fmt.Sprintf(`\copy %s to %[1]s.bin binary`, name))
	}
	r.sql("create table again (like %s); drop table %[1]s", name)
	defer r.sql("drop table again")
	return r.timed(func() {
		r.psql(fmt.Sprintf(`\copy again from %s.bin binary`, name), "alter table again add primary key (id)")
	})
}

func longJob(r *rig) {
	rows := r.size(10_000)
	r.numbers(rows)
	r.create(table{"notes", []column{orders.columns[0], {"note", "text null", "'first'"}}}, rows)
	link := r.proxy(0)
	r.pipeline(link.addr, "notes")
	r.catchUp()
	var trips series
	for run := range r.runs {
		r.ase("update notes set note = '%01000d'", run)
		before := link.requests.Load()
		r.catchUp()
		trips.add(float64(link.requests.Load() - before))
		r.expect(rows, "select count(*) from notes where note = '%01000d'", run)
	}
	r.goal(fmt.Sprintf("%d changed rows with a text column: round trips of the whole run", rows), trips, "", atMost(200))

	r.pipeline(r.addr, "notes")
	const phrase = "Grüße aus Köln. " // 19 bytes
	value := strings.Repeat(phrase, r.size(200_000_000)/len(phrase))
	sum := md5.Sum([]byte(value))
	r.ase("delete notes")
	r.catchUp()
	r.ase("insert notes values (0, '%s')", value)
	var sizes [2]series
	for range r.runs {
		for i := range sizes {
			_, megabytes := r.catchUpMeasured(new(profile))
			sizes[i].add(megabytes * 1e6 / float64(len(value)))
			r.expect(1, "select count(*) from notes where md5(note) = '%x'", sum)
			r.sql("truncate notes")
			if i == 0 {
				r.syphon("reload", "p.yaml", "notes")
			} else {
				r.ase("update notes set id = id + 1")
			}
		}
	}
	for i, way := range []string{"capture", "copy"} {
		r.goal(fmt.Sprintf("A value of %.0f MB, by %s: peak memory against its size", float64(len(value))/1e6, way), sizes[i], "×", atMost(3))
	}
}
