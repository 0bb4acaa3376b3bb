package ase

import (
	"fmt"
	"strings"
	"testing"
)

func TestFunctions(t *testing.T) {
	start(t, Options{}, "create table t (i int, u univarchar(5), x text null) insert t values (1, 'héllo', 'a long text')").connect().play(`
		select stuff('abc', 2, 3, 'xyz'), stuff('abcdef', 2, 3, null), stuff('abcdef', 2, 3, ''), stuff('héllo', 3, 0, '-') => axyz|aef|a ef|hé-llo
		select stuff('abc', 0, 1, 'x'), stuff('abc', 4, 1, 'x'), stuff('abc', 1, -1, 'x'), stuff(null, 1, 1, 'x'), stuff('abc', 1, 3, null) => NULL|NULL|NULL|NULL|NULL
		select stuff(u, 2, 1, 'e'), stuff('abc', 2, 1, U&'\00e9'), patindex('%l_', u), patindex('%lon%', x) from t => hello|aéc|4|3
		select patindex('%[0-9]%', 'é12'), patindex('a%', 'aba'), patindex('b%', 'aba'), patindex('%a', 'aba'), patindex('%', 'a'), patindex('%a%', null) => 2|1|0|3|1|NULL
		select patindex('%1%', i) from t => !257
		select datename(month, '2024-02-29'), datename(dw, '2024-02-29'), datename(dy, '2024-02-29'), datename(yy, null) => February|Thursday|60|NULL
		select isdate('2024-02-29'), isdate('2023-02-29'), isdate('soon'), isdate(null) => 1|0|0|0
		select isnumeric('-1.5'), isnumeric('1e3'), isnumeric('$2.50'), isnumeric(7), isnumeric('1x'), isnumeric(''), isnumeric(null) => 1|1|1|1|0|0|0
		select col_name(object_id('t'), 2), col_name(object_id('t'), 4), col_name(7777, 1), col_name(30, 1, 1) => u|NULL|NULL|name
		select col_length('t', 'u'), col_length('dbo.t', 'x'), col_length('t', 'no'), col_length('no', 'i') => 10|16|NULL|NULL
		select len('ab'), lower('AB'), reverse('ab'), rtrim('a ') + space(2) + 'b', sqrt(4), cast(1.5 as int) => 2|ab|ba|a  b|2|1
		select year('2024-02-29'), month('2024-02-29'), day('2024-02-29') => 2024|2|29
	`)
}

func TestDateParts(t *testing.T) {
	c := start(t, Options{}, "").connect()
	for names, want := range map[string]string{
		"year yy": "2024", "quarter qq": "2", "month mm": "5", "week wk": "19", "day dd": "6", "dayofyear dy": "127",
		"weekday dw": "2", "hour hh": "7", "minute mi": "8", "second ss": "9", "millisecond ms": "123", "microsecond us": "123456",
	} {
		for part := range strings.FieldsSeq(names) {
			c.want(fmt.Sprintf(`declare @t bigdatetime select @t = '2024-05-06 07:08:09.123456'
				select datepart(%[1]s, @t), datediff(%[1]s, @t, dateadd(%[1]s, 3, @t))`, part), want+"|3")
		}
	}
}

func TestConversionTargets(t *testing.T) {
	c := start(t, Options{}, "").connect()
	for value, names := range map[string]string{
		"1": "bit,tinyint,smallint,int,integer,bigint,unsigned smallint,unsigned int,unsigned bigint,decimal(5),numeric,float,real," +
			"double precision,money,smallmoney",
		"'a'":          "char(2),varchar,nchar(2),nvarchar(2),unichar(2),univarchar(2)",
		"0x01":         "binary(2),varbinary(2)",
		"'2024-05-06'": "date,datetime,smalldatetime,bigdatetime",
		"'07:08'":      "time,bigtime",
	} {
		for name := range strings.SplitSeq(names, ",") {
			c.want(fmt.Sprintf("select 1 where convert(%[1]s, %[2]s) = %[2]s and cast(%[2]s as %[1]s) = %[2]s", name, value), "1")
		}
	}
}

func TestTransactionState(t *testing.T) {
	start(t, Options{}, "create table t (i int primary key)").connect().play(`
		begin tran insert t values (1) select @@transtate => 0
		insert t values (1) => !2601
		select * from absent => !208
		select @@transtate => 2
		insert t values (2) select @@transtate commit select @@transtate => 0;1
		begin tran rollback select @@transtate => 3
		insert t values (3) select @@transtate => 1
	`)
}

// Syphon's client names no character set at login, and takes the server's.
func TestClientCharset_Unnamed(t *testing.T) {
	start(t, Options{}, "").connect().play("select @@client_csname => NULL")
}
