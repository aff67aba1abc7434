create table t as with recursive c(x) as (select 1 union all select x+1 from c where x<60000)
  select x, hex(x*2654435761%1000003) s, x*7919%1000 g from c;
create index i on t(s);
select g, count(*), max(s) from t group by g order by 2, 3 limit 5;
select count(*) from t a join t b on a.s=b.s where a.s like '%31%';
