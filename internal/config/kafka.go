package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
)

// KafkaOptions are the settings that only a Kafka target has.
type KafkaOptions struct {
	// Prefix starts the names of topics.
	Prefix   string      `key:"prefix"`
	Schemas  bool        `key:"schemas"`
	Decimals DecimalMode `key:"decimals" oneof:"precise string double"`
	Times    TimeMode    `key:"times" oneof:"adaptive connect isostring structured"`
	// Unavailable stands for a string or bytes whose value is not known.
	Unavailable  string `key:"unavailable"`
	Tombstones   bool   `key:"tombstones"`
	Truncates    bool   `key:"truncates"`
	Transactions bool   `key:"transactions"`
	// Heartbeat is zero for none.
	Heartbeat   time.Duration `key:"heartbeat" range:"0s 24h"`
	Compression string        `key:"compression" oneof:"none gzip snappy lz4 zstd"`
	SASL        SASL          `key:"sasl" oneof:"plain scram-sha-256 scram-sha-512"`
	Topics      KafkaTopics   `key:"topics"`

	// The rest is the URL taken apart, with the target's Password applied. Brokers
	// are sorted, and each has a port.
	Brokers  []string
	User     string
	Password Secret
}

// KafkaTopics says how missing topics are made.
type KafkaTopics struct {
	Create     bool `key:"create"`
	Partitions int  `key:"partitions" range:"1 10000"`
	// Replicas is zero for the broker's default.
	Replicas int `key:"replicas" range:"1 100"`
	// Config is for the topics of tables.
	Config map[string]string `key:"config"`
}

// DecimalMode is Debezium's decimal.handling.mode.
type DecimalMode string

// The forms of a decimal.
const (
	DecimalsPrecise DecimalMode = "precise"
	DecimalsString  DecimalMode = "string"
	DecimalsDouble  DecimalMode = "double"
)

// TimeMode is Debezium's time.precision.mode.
type TimeMode string

// The forms of a date or time.
const (
	TimesAdaptive   TimeMode = "adaptive"
	TimesConnect    TimeMode = "connect"
	TimesISO        TimeMode = "isostring"
	TimesStructured TimeMode = "structured"
)

// SASL is how a user signs in to Kafka. It is empty when there is no user.
type SASL string

// The mechanisms.
const (
	SASLPlain    SASL = "plain"
	SASLScram256 SASL = "scram-sha-256"
	SASLScram512 SASL = "scram-sha-512"
)

const (
	// MaxTopicLength is Kafka's limit.
	MaxTopicLength = 249
	// maxPrefixLength leaves room for the names that Syphon makes of it.
	maxPrefixLength = 200
	// shortestHeartbeat is how often an idle run writes to its target.
	shortestHeartbeat = 3 * time.Second
	kafkaForm         = "kafka://host:9092 or kafka://user@host1:9092,host2:9092"
)

// TopicName puts an underscore for each character that Kafka allows in no topic.
func TopicName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

func defaultKafka() KafkaOptions {
	return KafkaOptions{
		Schemas: true, Decimals: DecimalsPrecise, Times: TimesAdaptive, Unavailable: "__debezium_unavailable_value",
		Tombstones: true, Truncates: true, Compression: "lz4", Topics: KafkaTopics{Create: true, Partitions: 1},
	}
}

// parseKafkaURL takes what follows the scheme. Its errors quote none of it, since a
// malformed URL can have its password anywhere.
func (t *Target) parseKafkaURL(rest string) error {
	malformed := errors.New("not a URL of the form " + kafkaForm + "; a password in it must be percent-encoded")
	hosts, ok := strings.CutPrefix(strings.TrimSuffix(rest, "/"), "//")
	if !ok {
		return malformed
	}
	k := &t.Kafka
	if at := strings.LastIndex(hosts, "@"); at >= 0 {
		u, err := url.Parse("kafka://" + hosts[:at] + "@host")
		if err != nil || strings.ContainsAny(hosts[:at], "/?#") || u.User.Username() == "" {
			return malformed
		}
		password, _ := u.User.Password()
		k.User, k.Password, hosts = u.User.Username(), Secret(password), hosts[at+1:]
	}
	if strings.ContainsAny(hosts, "/?#") {
		return errors.New("takes no path and no parameters; set the topics' prefix and the other options under target.kafka")
	}
	for broker := range strings.SplitSeq(strings.ToLower(hosts), ",") {
		if broker = strings.TrimSpace(broker); !strings.Contains(broker, ":") || strings.HasSuffix(broker, "]") {
			broker += ":9092"
		}
		if host, _, _ := net.SplitHostPort(broker); host == "" || !isAddress(broker) {
			return malformed
		}
		k.Brokers = append(k.Brokers, broker)
	}
	slices.Sort(k.Brokers)
	k.Brokers = slices.Compact(k.Brokers)
	return nil
}

// finishKafka fills in a Kafka target, and refuses its keys for any other.
func (t *Target) finishKafka(p *Pipeline, lines map[string]int) error {
	if t.Kind != Kafka {
		return refuseKeys(lines, []string{"target.kafka"}, "is for a kafka:// target; remove the key")
	}
	const key = "target.kafka."
	k := &t.Kafka
	k.Prefix, k.Password = cmp.Or(strings.TrimSpace(k.Prefix), TopicName(p.Name)), cmp.Or(t.Password, k.Password)
	switch {
	case k.Prefix != TopicName(k.Prefix) || len(k.Prefix) > maxPrefixLength:
		return Errorf(lines[key+"prefix"], "%sprefix must be at most %d ASCII letters, digits, dots, dashes and underscores", key, maxPrefixLength)
	case k.Unavailable == "":
		return Errorf(lines[key+"unavailable"], "%sunavailable is empty, and so could not be told from a value; give a text that no row holds", key)
	case k.Transactions && !p.Source.Capture.ReadsLog():
		return Errorf(lines[key+"transactions"], "%stransactions needs a capture that reads the log, repagent, logscan or dbtran; set one under source, or remove the key", key)
	case k.Heartbeat > 0 && k.Heartbeat < shortestHeartbeat:
		return Errorf(lines[key+"heartbeat"], "%sheartbeat must be at least %s, or 0s for none", key, shortestHeartbeat)
	}
	return cmp.Or(k.checkLogin(lines), t.refuseIdleKafkaKeys(p, lines))
}

func (k *KafkaOptions) checkLogin(lines map[string]int) error {
	switch {
	case k.User == "":
		return refuseKeys(lines, []string{"target.kafka.sasl", "target.password"}, "needs a user; write the URL as kafka://user@host:9092")
	case k.SASL == "":
		return Errorf(lines["target.url"], "target.url has a user, so set target.kafka.sasl to plain, scram-sha-256 or scram-sha-512")
	case k.Password == "":
		return Errorf(lines["target.url"], "target.url has a user with no password; add target.password, such as ${env:KAFKA_PASSWORD}")
	}
	return nil
}

// refuseIdleKafkaKeys refuses the keys that would do nothing.
func (t *Target) refuseIdleKafkaKeys(p *Pipeline, lines map[string]int) error {
	const topics, noAside = "target.kafka.topics.", "a Kafka target sets no row aside"
	if !t.Kafka.Topics.Create {
		keys := []string{topics + "partitions", topics + "replicas", topics + "config"}
		if err := refuseKeys(lines, keys, "is for the topics that Syphon creates, and create is false; remove one of them"); err != nil {
			return err
		}
	}
	if t.OnRefused == SetAside {
		return Errorf(lines["target.on_refused"], "%s; remove on_refused", noAside)
	}
	// In a list, a table's own key is for the SQL targets.
	alone := !slices.ContainsFunc(p.Targets, func(other Target) bool { return other.URL != t.URL })
	if i := slices.IndexFunc(p.Tables, func(table Table) bool { return table.OnRefused == SetAside }); alone && i >= 0 {
		return Errorf(p.Tables[i].Line, "table %s: %s; remove on_refused", p.Tables[i].Name, noAside)
	}
	return refuseKeys(lines, []string{"target.max_set_aside", "target.connections"}, "has no effect on a Kafka target; remove the key")
}
