package ase

import "testing"

func TestCreateLogin(t *testing.T) {
	f := start(t, Options{}, "")
	sa := f.connect()
	sa.play(`
		create login app with password 'secret12' default database demo create login other with password secret34
		create login app with password secret12 => !17262
		create login weak with password abc => !10317
		sp_adduser app
		drop login other select name from master..syslogins => sa;app`)
	f.connectAs("app", "secret12", "").play(`
		select db_name() => demo
		create login more with password secret12 => !10353
		dump tran demo with truncate_only => !10353
		use master alter database demo log on dev = 1 => !10353`)
}

func TestMakingRoomInTheLog(t *testing.T) {
	f := start(t, Options{}, "create table t (i int)")
	c := f.connect()
	for _, sql := range []string{
		"dump tran demo with truncate_only", "dump transaction [demo] to '/dumps/demo.trn'",
		"use master alter database demo on data1 = 10, default log on log1 = '500M' with override use demo",
	} {
		f.SetLogFull(true)
		c.play("insert t values (1) => !1105\n" + sql + "\ninsert t values (1)")
	}
	c.play(`
		alter database demo log on log1 = '500M' => !5001
		dump tran absent with no_log => !911
		begin tran dump tran demo with no_log => !226
		rollback exec sp_dboption demo, 'trunc log on chkpt', true
		dump tran demo to 'file' => !4208
		create database more on data1 = '10M' log on log1 = 5 select db_name(db_id('more')) => more`)
}

func TestStorageOptions(t *testing.T) {
	start(t, Options{}, "").connect().play(`
		create table t (i int primary key with fillfactor = 90 on 'default', x text null in row (200), y image off row, j int)
		select inrowlen from syscolumns where id = object_id('t') => NULL;200;NULL;NULL
		create table u (i int in row (4)) => !2716
		create index ix on t (j) with fillfactor = 80, reservepagegap = 8 on seg1
		update statistics dbo.t update statistics t ix update index statistics t update all statistics t update statistics t (j) using 20 values
		update statistics absent => !208
		update statistics t (k) => !207`)
}

func TestHelpProcedures(t *testing.T) {
	c := start(t, Options{}, "create table t (i int identity, n numeric(5,2) null, constraint pk primary key (i desc)) insert t values (1)").connect()
	c.play(`
		sp_help t => t|dbo|user table;i|int|4|NULL|NULL|0|NULL|1;n|numeric|4|5|2|1|NULL|0;pk|i DESC|clustered, unique
		sp_help absent => !17461
		sp_helpindex t => pk|i DESC|clustered, unique
		sp_spaceused t => t|1|2 KB|2 KB|0 KB|0 KB
		sp_who '1'
		sp_who nobody => !17231`)
	c.says("sp_help", "[t dbo user table]")
	c.says("sp_who sa", c.ask("select @@spid")+" running sa")
}

func TestDropType(t *testing.T) {
	f := start(t, Options{}, "sp_addlogin app, secret12, demo exec sp_adduser app exec sp_addtype a, 'int' exec sp_addtype b, 'date'")
	f.connectAs("app", "secret12", "").play(`
		sp_droptype a => !17540
		sp_addtype c, 'money'
		select user_name(uid) from systypes where name = 'c' => app`)
	f.connect().play(`
		create table t (x b)
		sp_droptype b => !17541
		sp_droptype a
		sp_addtype d, 'bit'
		select name, usertype from systypes where usertype >= 100 => b|101;c|102;d|103`)
}
