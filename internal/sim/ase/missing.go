package ase

import (
	"slices"
	"strings"
)

// The names that ASE has and the simulator lacks. A name on none of these lists gets ASE's error for an unknown one.
var (
	missingFunctions = strings.Fields(`acos asehostname asin atan atn2 audit_event_name authmech biginttohex cache_usage
		compare cos cot create_locator curunreservedpgs datachange db_attr db_instanceid
		db_recovery_status degrees derived_stat difference get_appcontext has_role hash hashbytes hextobigint
		host_id identity_burn_max index_name instance_id instance_name is_quiesced is_sec_service_on is_singleusermode
		license_enabled list_appcontext locator_literal locator_valid lockscheme log10 mut_excl_roles object_attr
		object_owner_id pagesize partition_id partition_name partition_object_id password_random pssinfo radians
		reserve_identity reserved_pages return_lob rm_appcontext role_contain role_id role_name set_appcontext setdata
		show_cached_text show_sec_services sin sortkey soundex spid_instance_id square stddev stddev_pop stddev_samp stdev
		stdevp strtobin syb_sendmsg sys_tempdbid tan tempdb_id textvalid tran_dumpable_status uhighsurr ulowsurr uscalar
		used_pages valid_name valid_user var var_pop var_samp variance varp`)
	missingGlobals = strings.Fields(`@@authmech @@bootcount @@boottime @@bulkarraysize @@bulkbatchsize @@char_convert
		@@cis_rpc_handling @@cis_version @@client_csexpansion @@client_csid @@clustermode @@connections @@cpu_busy
		@@cursor_rows @@curloid @@datefirst @@dbts @@errorlog @@fetch_status @@guestuserid @@idle @@instanceid @@instancename
		@@invaliduserid @@io_busy @@kernelmode @@langid @@lastlogindate @@max_connections @@maxgroupid @@maxspid @@maxsuid
		@@maxuserid @@mingroupid @@minspid @@minsuid @@minuserid @@options @@optgoal @@pack_received @@pack_sent
		@@packet_errors @@parallel_degree @@procid @@scan_parallel_degree @@sqlstatus @@ssl_ciphersuite @@stringsize
		@@tempdbid @@textcolid @@textdbid @@textobjid @@textptr @@textts @@thresh_hysteresis @@timeticks @@total_errors
		@@total_read @@total_write @@version_as_integer`)
	missingProcedures = strings.Fields(`sp_addgroup sp_addmessage sp_addsegment sp_addserver sp_addthreshold sp_audit
		sp_bindefault sp_bindmsg sp_bindrule sp_cacheconfig sp_changedbowner sp_changegroup sp_column_privileges sp_columns
		sp_databases sp_datatype_info sp_depends sp_dropgroup sp_dropmessage sp_dropthreshold sp_estspace sp_fkeys
		sp_foreignkey sp_helpconstraint sp_helpdb sp_helpdevice sp_helpgroup sp_helpkey sp_helplog sp_helprotect
		sp_helpsegment sp_helpserver sp_helpsort sp_helpthreshold sp_helpuser sp_lock sp_modifylogin sp_monitor
		sp_monitorconfig sp_pkeys sp_primarykey sp_procxmode sp_recompile sp_renamedb sp_server_info
		sp_showplan sp_statistics sp_stored_procedures sp_sysmon sp_tables sp_transactions sp_unbindefault sp_unbindrule
		sp_version`)
	missingDateParts = strings.Fields("calweekofyear cwk calyearofweek cyr caldayofweek cdw")
	missingTables    = strings.Fields(`sysattributes syscharsets sysdevices sysencryptkeys sysengines syskeys syslanguages
		syslisteners syslocks sysloginroles syslogs sysmessages syspartitionkeys syspartitions sysprocedures sysqueryplans
		sysroles syssegments sysservers syssrvroles sysstatistics systabstats systhresholds systransactions sysusages
		sysusermessages`)
)

// refuseMissing fails as unsupported if the name is on the list.
func refuseMissing(list []string, name string) {
	if slices.Contains(list, name) {
		panic(unsupported(name))
	}
}
