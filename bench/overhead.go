package main

import (
	"fmt"
	"strconv"
	"strings"
)

// overheadJob counts what the triggers add to each kind of write.
func overheadJob(r *rig) {
	const rows = 1000
	r.numbers(rows)
	conn := r.connectASE()
	cell := func(sql string) string {
		results := got(conn.Query(r.ctx, sql))
		var text string
		if results.NextResult() && results.Next() {
			text = got(results.Columns()[0].Text(results.Values()[0], conn.Charset()))
		}
		must(results.Drain())
		return text
	}
	perRow := func(sql string) float64 { return got(strconv.ParseFloat(cell(sql), 64)) / rows }
	for _, t := range []table{orders, wide} {
		r.create(t, 0)
		r.pipeline(r.addr, t.name)
		r.catchUp()
		changes := cell("select name from sysobjects where type = 'U' and name like 'syphon%" + t.name + "%chg'")
		bytes := strings.ReplaceAll(t.list(func(c column) string { return "isnull(datalength(" + c.name + ")|0)" }), ", ", " + ")
		bytes = strings.ReplaceAll(bytes, "|", ", ")
		own := 0.0
		for _, write := range [][2]string{{"insert", t.insert(0, rows)}, {"update", "update " + t.name + " set status = 'old'"}, {"delete", "delete " + t.name}} {
			r.ase("%s", write[1])
			if own == 0 {
				own = perRow("select sum(" + bytes + ") from " + t.name)
			}
			r.overhead = append(r.overhead, fmt.Sprintf("| %s, %.0f bytes a row | %s | %.0f | %.0f |", t.name, own, write[0], perRow("select count(*) from "+changes),
				perRow("select sum(datalength(syphon_id) + datalength(syphon_at) + datalength(syphon_op) + "+bytes+") from "+changes)))
			r.catchUp()
		}
	}
}
