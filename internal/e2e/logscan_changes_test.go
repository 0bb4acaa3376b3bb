package e2e

import (
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestLogScan_EveryKindOfChange(t *testing.T) {
	eachVariant(t, asesim.Options{}, func(l *scanLab, _ bool) {
		for _, scheme := range lockSchemes {
			l.table(scheme+"_t", scheme, 120)
		}
		l.ase("create table notes (id int primary key, n int not null, body text null) lock datarows\ngo\ninsert notes select id, 0, label from datarows_t where id < 20")
		tables := []string{"allpages_t", "datapages_t", "datarows_t", "notes"}
		l.scan(file{tables: strings.Join(tables, ", "), more: "follow: {batch_rows: 50}"}, "records: 100")
		run := l.follow(tables...)
		for _, sql := range []string{
			"insert T values (200, 0, 'new') update T set n = 1 where id = 1 update T set label = null where id = 3 delete T where id = 2",
			"begin tran update T set n = 9 delete T rollback",
			"begin tran insert T values (201, 0, 'kept') save tran s insert T values (202, 0, 'undone') delete T where id = 3 update T set id = id + 1 rollback tran s insert T values (203, 0, 'kept') commit",
			"begin tran delete T where id = 4 save tran s insert T values (4, 7, 'undone') rollback tran s commit",
			"begin tran update T set n = 2 where id between 50 and 60 update T set label = replicate('grown ', 40) where id between 40 and 49 commit",
			"begin tran update T set n = 3 where id < 30 update T set id = id + 1 update T set id = id + 1 commit",
			"update T set id = 21 - id where id in (10, 11)",
			"update T set n = 4 delete T where id > 20",
			"update T set n = 6 truncate table T insert T values (1, 0, 'again') update T set n = 7",
		} {
			for _, table := range tables[:3] {
				l.ase(strings.ReplaceAll(sql, " T", " "+table))
			}
			l.converges(tables...)
		}
		l.ase("update notes set body = 'only the text' where id = 7 update notes set body = null where id = 8 insert notes values (200, 0, replicate('x', 255)) update notes set id = id + 1")
		l.converges("notes")
		l.ok("verify p.yaml")
		l.expect(l.aseRows("select name from sysobjects where type = 'TR'"))
		l.stopUnrepaired(run)
	})
}
