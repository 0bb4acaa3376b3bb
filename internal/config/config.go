// Package config reads the pipeline file.
package config

import (
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

// Version is the newest format of the pipeline file.
const Version = 1

// Pipeline is one pipeline file, with defaults filled in, references resolved
// and paths made absolute. It is as one of its targets sees it: Target is that one, and
// Tables have its defaults. ByTarget gives the others.
//
// The struct tags drive the decoder: key is the name in the file, oneof lists
// the words allowed, and range bounds a number or a duration.
type Pipeline struct {
	Version int    `key:"version"`
	Name    string `key:"name"`
	Source  Source `key:"source"`
	Target  Target `key:"target"`
	// Targets is empty unless the file has a list.
	Targets []Target `key:"targets"`
	Start   Start    `key:"start" oneof:"copy now"`
	Copy    Copy     `key:"copy"`
	Follow  Follow   `key:"follow"`
	Hooks   Hooks    `key:"hooks"`
	Verify  Verify   `key:"verify"`
	Tables  []Table  `key:"tables"`
	// Except has names and patterns of tables that no pattern of Tables matches.
	Except []string `key:"except"`

	OnSchemaChange   Policy           `key:"on_schema_change" oneof:"apply stop"`
	Consistency      string           `key:"consistency" oneof:"table transaction"`
	TechnicalColumns TechnicalColumns `key:"technical_columns"`
	// Site is the default for Tables, whose own is the one to use.
	Site Site `key:"site"`

	// Confined is set by ParseConfined. Nothing may then be taken from this process's
	// environment or home folder, and no SQL may reach a file.
	Confined bool

	views []*Pipeline
}

// Site is a constant column that joins the key, so that several pipelines can
// feed one table.
type Site struct {
	Column string `key:"column"`
	Value  string `key:"value"`
}

// Policy is what to do about something that stops a table by default, or could.
type Policy string

// The policies. Each key takes Stop and one other.
const (
	Stop     Policy = "stop"
	Apply    Policy = "apply"
	Replace  Policy = "replace"
	SetAside Policy = "set_aside"
)

// Verify is the checking that a run does by itself.
type Verify struct {
	// Every is the time between full comparisons, or zero for none.
	Every  time.Duration `key:"every" range:"0s 8760h"`
	Repair bool          `key:"repair"`
	// Watch is the time between looks for signs of writes that were not
	// captured. Zero turns the looks off, and the repairs that they start.
	Watch time.Duration `key:"watch" range:"0s 8760h"`
}

// Source is the database to read.
type Source struct {
	URL                Secret        `key:"url"`
	Password           Secret        `key:"password"`
	PasswordEncryption string        `key:"password_encryption" oneof:"prefer require off"`
	Capture            Capture       `key:"capture" oneof:"triggers none repagent logscan dbtran"`
	Setup              string        `key:"setup" oneof:"auto manual"`
	Charset            string        `key:"charset"`
	TLS                TLS           `key:"tls"`
	Connections        int           `key:"connections" range:"2 1000"`
	PacketSize         int           `key:"packet_size" range:"512 65024"`
	ConnectTimeout     time.Duration `key:"connect_timeout" range:"100ms 1h"`
	ReadTimeout        time.Duration `key:"read_timeout" range:"1s 24h"`
	LockWait           time.Duration `key:"lock_wait" range:"1s 10m"`
	Trim               bool          `key:"trim"`
	EmptyStrings       bool          `key:"empty_strings"`
	KeepDelivered      time.Duration `key:"keep_delivered" range:"0s 87600h"`
	MaxBacklog         int           `key:"max_backlog" range:"1 2000000000"`
	OnFull             string        `key:"on_full" oneof:"hold release"`
	OnInvalidText      Policy        `key:"on_invalid_text" oneof:"stop replace"`
	BCP                BCP           `key:"bcp"`

	RepAgent     RepAgent `key:"repagent"`
	LogScan      LogScan  `key:"logscan"`
	Spool        Spool    `key:"spool"`
	Ack          string   `key:"ack" oneof:"spool target"`
	ExcludeUsers []string `key:"exclude_users"`
	LogWarning   Size     `key:"log_warning" range:"1KB 1000TB"`

	// Client is the folder of SAP's SQL Anywhere client, or empty to look for it.
	Client string        `key:"client"`
	Server string        `key:"server"`
	Pool   bool          `key:"pool"`
	Poll   time.Duration `key:"poll" range:"100ms 1h"`
	DBTran DBTran        `key:"dbtran"`

	// Endpoint is URL taken apart, with Password applied.
	Endpoint Endpoint
}

// ManualSetup reports whether only `syphon setup`, or a DBA, may change the
// source's schema.
func (s *Source) ManualSetup() bool { return s.Setup == "manual" }

// ReleaseWhenFull reports whether changes are given up at MaxBacklog, or at the
// limit of the spool.
func (s *Source) ReleaseWhenFull() bool { return s.OnFull == "release" }

// Capture is the way that changes are learned of.
type Capture string

// The capture modes that are implemented.
const (
	CaptureTriggers Capture = "triggers"
	CaptureRepAgent Capture = "repagent"
	CaptureLogScan  Capture = "logscan"
	CaptureDBTran   Capture = "dbtran"
	CaptureNone     Capture = "none"
)

// Target is where rows go.
type Target struct {
	// Name tells it from the others of a list, and is its kind by default.
	Name        string             `key:"name"`
	URL         Secret             `key:"url"`
	Password    Secret             `key:"password"`
	Schema      string             `key:"schema"`
	Names       string             `key:"names" oneof:"lower keep"`
	Existing    change.Existing    `key:"existing" oneof:"refuse merge truncate"`
	Connections int                `key:"connections" range:"2 1000"`
	OnDuplicate change.OnDuplicate `key:"on_duplicate" oneof:"upsert skip fail"`
	OnRefused   Policy             `key:"on_refused" oneof:"stop set_aside"`
	MaxSetAside int                `key:"max_set_aside" range:"1 1000000"`

	// These are for SQL Anywhere, and mean what the source's do. TLS is for Kafka too, and for
	// PostgreSQL, where an empty Mode leaves it to the URL.
	Client string `key:"client"`
	Server string `key:"server"`
	Pool   bool   `key:"pool"`
	TLS    TLS    `key:"tls"`
	Bulk   Bulk   `key:"bulk"`

	Kafka KafkaOptions `key:"kafka"`

	Kind TargetKind
	// Endpoint is a SQL Anywhere target's URL taken apart, with Password applied.
	Endpoint Endpoint
	// Path is the file of a SQLite or JSON lines target, or "-".
	Path string

	// lines is for one of a list, and has its keys as if it were the only one.
	lines map[string]int
}

// Bulk says which rows go to SQL Anywhere in bulk, rather than one by one.
type Bulk struct {
	Copy    bool `key:"copy"`
	Capture bool `key:"capture"`
}

// TargetKind is the scheme of the target's URL.
type TargetKind string

// The kinds of target.
const (
	Postgres    TargetKind = "postgres"
	SQLite      TargetKind = "sqlite"
	JSONL       TargetKind = "jsonl"
	SQLAnywhere TargetKind = "sqlanywhere"
	Kafka       TargetKind = "kafka"
)

// Streams reports whether the target is given events, and so runs no SQL and cannot be
// read back.
func (k TargetKind) Streams() bool { return k == JSONL || k == Kafka }

// Start says how a table begins.
type Start string

const (
	// StartCopy copies the table's rows and then follows its changes.
	StartCopy Start = "copy"
	// StartNow only follows changes.
	StartNow Start = "now"
)

// Unlimited is the default number of retries.
const Unlimited = -1

// Copy tunes the initial copy.
type Copy struct {
	Method        string `key:"method" oneof:"query bcp"`
	Readers       int    `key:"readers" range:"1 256"`
	Writers       int    `key:"writers" range:"1 256"`
	Tables        int    `key:"tables" range:"1 256"`
	ChunkRows     int    `key:"chunk_rows" range:"1 2000000000"`
	BatchRows     int    `key:"batch_rows" range:"1 1000000"`
	RowsPerSecond int    `key:"rows_per_second" range:"0 2000000000"`
	Retries       int    `key:"retries" range:"-1 1000000"`
	// RetryWait is zero for a wait that grows with each failure.
	RetryWait time.Duration `key:"retry_wait" range:"0s 24h"`
}

// Follow tunes the delivery of changes.
type Follow struct {
	Workers   int           `key:"workers" range:"1 64"`
	BatchRows int           `key:"batch_rows" range:"1 1000000"`
	Poll      time.Duration `key:"poll" range:"10ms 1h"`
	Retries   int           `key:"retries" range:"-1 1000000"`
	RetryWait time.Duration `key:"retry_wait" range:"0s 24h"`
}

// Hooks are the user's SQL, run around the copy and around capture.
type Hooks struct {
	BeforeCopy    []Hook `key:"before_copy"`
	AfterCopy     []Hook `key:"after_copy"`
	BeforeCapture []Hook `key:"before_capture"`
	AfterCapture  []Hook `key:"after_capture"`
}

// Hook is SQL for one side. A bare string in the file is for the target.
type Hook struct {
	Source string `key:"source"`
	Target string `key:"target"`
	Line   int
}

func (h *Hook) shorthand(sql string) { h.Target = sql }
func (h *Hook) setLine(line int)     { h.Line = line }

// Table selects tables by name or pattern, and says how to replicate them.
type Table struct {
	Name     string            `key:"name"`
	Target   string            `key:"target"`
	Key      []string          `key:"key"`
	SplitKey string            `key:"split_key"`
	Columns  []string          `key:"columns"`
	Exclude  []string          `key:"exclude"`
	Rename   map[string]string `key:"rename"`
	Types    map[string]string `key:"types"`
	Where    string            `key:"where"`
	Trim     *bool             `key:"trim"`
	Start    Start             `key:"start" oneof:"copy now"`
	Existing change.Existing   `key:"existing" oneof:"refuse merge truncate"`
	Hooks    Hooks             `key:"hooks"`
	Lock     bool              `key:"lock"`
	Site     Site              `key:"site"`
	Line     int
	// Merged is set if any of the file's targets merges it.
	Merged bool

	OnDuplicate    change.OnDuplicate `key:"on_duplicate" oneof:"upsert skip fail"`
	OnRefused      Policy             `key:"on_refused" oneof:"stop set_aside"`
	OnInvalidText  Policy             `key:"on_invalid_text" oneof:"stop replace"`
	OnSchemaChange Policy             `key:"on_schema_change" oneof:"apply stop"`
}

func (t *Table) shorthand(name string) { t.Name = name }
func (t *Table) setLine(line int)      { t.Line = line }

func defaults() *Pipeline {
	return &Pipeline{
		Version:        Version,
		Start:          StartCopy,
		OnSchemaChange: Apply,
		Consistency:    "table",
		Source: Source{
			PasswordEncryption: "prefer",
			Setup:              "auto",
			Connections:        25,
			ConnectTimeout:     15 * time.Second,
			ReadTimeout:        30 * time.Minute,
			LockWait:           2 * time.Second,
			MaxBacklog:         10_000_000,
			OnFull:             "hold",
			OnInvalidText:      Stop,
			BCP:                BCP{Limit: 10 << 30},
			RepAgent:           RepAgent{Listen: ":5100"},
			LogScan:            defaultLogScan(),
			Spool:              Spool{Limit: 10 << 30},
			Ack:                "spool",
			LogWarning:         1 << 30,
			Pool:               true,
			Poll:               time.Second,
			DBTran:             DBTran{Timeout: 15 * time.Minute, RenameTolerance: 64},
		},
		Target: defaultTarget(),
		Verify: Verify{Watch: 20 * time.Second},
		Copy:   Copy{Method: "query", Readers: 4, Writers: 4, Tables: 2, ChunkRows: 100_000, Retries: Unlimited},
		Follow: Follow{Workers: 4, BatchRows: 20_000, Poll: 500 * time.Millisecond, Retries: Unlimited},
	}
}

func defaultTarget() Target {
	return Target{
		Existing: change.Refuse, Connections: 8, OnDuplicate: change.Upsert, OnRefused: Stop, MaxSetAside: 10_000,
		Pool: true, Bulk: Bulk{Copy: true, Capture: true}, Kafka: defaultKafka(),
	}
}
