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
	var times, memory [2]series
	profiles := [2]*profile{new(profile), r.profile(fmt.Sprintf("Copy of %s rows of orders", short(large)))}
	for i, rows := range []int{small, large} {
		r.create(tables[i], rows)
	}
	for range r.runs {
		for i, rows := range []int{small, large} {
			r.pipeline(r.addr, tables[i].name)
			seconds, megabytes := r.catchUpMeasured(profiles[i])
			times[i].add(seconds)
			memory[i].add(megabytes)
			r.expect(rows, "select count(*) from %s", tables[i].name)
			r.syphon("teardown", "p.yaml")
			r.sql("drop table %s", tables[i].name)
		}
	}
	r.goal(fmt.Sprintf("Copy of %s rows: peak memory", short(large)), memory[1], "MB", atMost(150))
	r.goal(fmt.Sprintf("Copy of %s rows: time against %s rows", short(large), short(small)), times[1].over(times[0]), "×", atMost(11))

	r.ase("drop table large")
	r.grow(tables[0], small, transaction)
	r.pipeline(r.addr, "small")
	r.catchUp()
	var held series
	for run := range r.runs {
		r.ase("update small set status = 'run %d'", run)
		_, megabytes := r.catchUpMeasured(new(profile))
		held.add(megabytes)
		r.expect(transaction, "select count(*) from small where status = 'run %d'", run)
		r.sql("vacuum small")
	}
	r.goal(fmt.Sprintf("One transaction that updates %s rows: peak memory", short(transaction)), held, "MB", atMost(150))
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
