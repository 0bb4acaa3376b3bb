package arcion

import (
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
)

func (im *importer) snapshot(snapshot *setting) {
	const targetConnections = 8 // by default, of which one is kept for changes
	if threads := im.count(snapshot.get("threads"), 1, 256, "copy.writers", "copy.tables"); threads >= targetConnections {
		im.set("target.connections", strconv.FormatInt(threads+1, 10))
	}
	im.count(snapshot.get("fetch-size-rows"), 1, 1_000_000, "copy.batch_rows")
	im.count(snapshot.get("min-job-size-rows"), 1, 2_000_000_000, "copy.chunk_rows")
	if jobs := snapshot.get("max-jobs-per-chunk"); im.count(jobs, 1, 256, "copy.readers") > 0 {
		im.note(Differs, jobs, "copy.readers bounds the chunks of a table that are read at once, and not how many it has")
	}
	im.method(snapshot.get("extraction-method"))
	for _, group := range im.tableGroups(snapshot) {
		im.tables(group)
	}
}

func (im *importer) method(s *setting) {
	switch method := strings.ToLower(im.text(s)); {
	case method == "":
	case method == "bcp" && im.clientCertificate:
		im.note(Differs, s, "the copy is by query, since bcp cannot show the client certificate of ssl.key-store")
	case method == "bcp":
		im.set("copy.method", method)
		im.set("source.bcp.program", string(config.SAPBCP))
		im.note(Differs, s, "every table is read through views, so the source's login needs `create view` even with no filter or split key")
	case method == "query":
		im.set("copy.method", method)
	default:
		im.fail(s, "must be BCP or QUERY")
	}
}

// tableGroups returns the items of per-table-config, each of which is for one schema.
func (im *importer) tableGroups(snapshot *setting) []*setting {
	s := snapshot.get("per-table-config")
	if s != nil && s.kind == mapping { // one item, which lacks its dash
		return []*setting{s}
	}
	if s != nil && s.kind != list {
		im.fail(s, "takes a list, each item of which has a schema and tables")
	}
	return s.all()
}

// mendTables reads the manual's own sample as it is meant. That has a table's name indented as if
// it were a setting of the table before, and its settings below it at the same depth.
func (im *importer) mendTables(file *setting) {
	for _, group := range im.tableGroups(file.get("snapshot")) {
		tables := group.get("tables")
		if tables == nil || tables.kind != mapping {
			continue
		}
		var mended []*setting
		for _, table := range tables.children {
			settings := table.children
			mended, table.children = append(mended, table), nil
			for _, s := range settings {
				// Every setting's name has a dash.
				if s.kind == blank && s.key != "" && !strings.Contains(s.key, "-") {
					im.note(Differs, s, "is indented as a setting, but is read as a table, which has the settings that follow it")
					s.kind, s.path, table, mended = mapping, tables.path+"."+s.key, s, append(mended, s)
					continue
				}
				s.path, table.children = table.path+"."+s.key, append(table.children, s)
			}
		}
		tables.children = mended
	}
}

func (im *importer) tables(group *setting) {
	catalog := group.get("catalog")
	if database := im.text(catalog); database != "" && im.database != "" && database != im.database {
		group.takeAll()
		im.note(Needless, catalog, "%s is another database, and a pipeline reads one, so its tables' settings are left out", database)
		return
	}
	owner := im.text(group.get("schema"))
	if owner != "" {
		owner += "."
	}
	for _, table := range im.section(group, "tables").all() {
		if table.taken = true; table.kind != mapping && table.kind != blank || strings.TrimSpace(table.key) == "" {
			im.fail(table, "must be a table's name, with its settings below it, such as `split-key: id`")
		}
		if config.IsPattern(owner + table.key) {
			im.note(Differs, table, "* and ? are wildcards in a table's name")
		}
		item := strconv.Itoa(im.doc.Len("tables"))
		im.doc.Set(owner+table.key, "tables", item, "name")
		im.doc.Set(im.text(table.get("split-key")), "tables", item, "split_key")
	}
}

func (im *importer) realtime(file *setting) {
	realtime := im.section(file, "realtime")
	if realtime == nil && !file.has("realtime") {
		im.set("source.capture", string(config.CaptureNone))
		im.note(Differs, nil, "with no realtime section, tables are only copied; set source.capture to follow their changes")
		return
	}
	im.set("source.capture", string(config.CaptureLogScan))
	im.set("source.logscan.mark", "true")
	im.note(ToDo, nil, "run `syphon selftest FILE`, which `capture: logscan` needs once for each build of the server")
	im.note(ToDo, nil, "stop Replicant for good, and release its truncation point with dbcc settrunc('ltm','ignore'), since a database has only one")
	im.note(Differs, nil, "source.logscan.mark has setup mark the tables with sp_setreptable; without it, updates need `syphon broker` on the source's host")
	im.needless(realtime.get("threads"), "one connection reads the log")
	im.needless(realtime.get("_traceDBTasks"), "it turns on Replicant's own tracing")
	im.count(realtime.get("fetch-size-rows"), 10, 1_000_000, "source.logscan.records")
	im.duration(realtime.get("fetch-interval-s"), time.Second, 100*time.Millisecond, time.Hour, "source.poll")
	im.duration(realtime.get("cdc-log-fetch-timeout-s"), time.Second, time.Second, 24*time.Hour, "source.logscan.timeout")
	im.duration(realtime.get("purge-interval-s"), time.Second, 100*time.Millisecond, 24*time.Hour, "source.logscan.advance")
	im.dumps(realtime.get("dump-transactions"))
	im.heartbeat(im.section(realtime, "heartbeat"))
}

// dumps does not carry Arcion's default, since it breaks a chain of log backups.
func (im *importer) dumps(s *setting) {
	dumps, given := im.flag(s)
	im.set("source.logscan.dump_log", strconv.FormatBool(dumps))
	switch {
	case !given:
		im.note(ToDo, nil, "see that something dumps the log, or set source.logscan.dump_log to true: Arcion does unless "+
			"realtime.dump-transactions is false, but Syphon only when asked, since its dumps keep no backup")
	case dumps:
		im.note(Differs, s, "Syphon's dumps keep no backup of the log, and it leaves `trunc log on chkpt` for you to turn off")
	}
}

func (im *importer) heartbeat(heartbeat *setting) {
	const key = "source.logscan.heartbeat."
	im.needless(heartbeat.get("catalog"), "the heartbeat's table is in the source's database")
	schema, interval := heartbeat.get("schema"), heartbeat.get("interval-ms")
	if enabled, _ := im.flag(heartbeat.get("enable")); !enabled {
		im.needless(schema, "the heartbeat is not enabled")
		im.needless(interval, "the heartbeat is not enabled")
		return
	}
	const longestUser = 30
	owner := im.text(schema)
	if im.set(key+"owner", owner); len(owner) > longestUser || strings.Contains(owner, "]") {
		im.fail(schema, "must be the name of a user of the database")
	}
	im.set(key+"every", "10s") // as in the manual's sample
	im.duration(interval, time.Millisecond, 100*time.Millisecond, 24*time.Hour, key+"every")
	im.note(Differs, heartbeat, "setup makes a table of Syphon's own for it, and Arcion's is no longer written to")
}
