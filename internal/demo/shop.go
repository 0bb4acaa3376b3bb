package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

const (
	customers   = 200
	firstOrders = 5000
)

var schema = fmt.Sprintf(`create table customers (
    id int not null primary key,
    name univarchar(60) not null,
    balance money not null
) lock datarows
go
create table orders (
    id int not null primary key,
    customer_id int not null,
    status varchar(20) not null,
    amount numeric(12,2) not null,
    created datetime not null,
    notes text null
) lock datarows
go
declare @i int
select @i = 1
while @i <= %[2]d
begin
    if @i <= %[1]d
        insert customers values (@i, 'Café ' + convert(varchar(10), @i), 0)
    insert orders values (@i, 1 + @i %% %[1]d, 'new', @i * 1.25, getdate(), null)
    select @i = @i + 1
end
go
`, customers, firstOrders)

// trade is the application: it takes, pays, renumbers and cancels orders, and
// now and then rolls back.
func trade(ctx context.Context, server *asesim.Server) error {
	for next := firstOrders + 1; ; next++ {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(5 * time.Millisecond):
		}
		if err := server.Run(context.WithoutCancel(ctx), transaction(next)); err != nil {
			return fmt.Errorf("the demo's writes failed: %w", err)
		}
	}
}

// transaction may use next as a new order's id.
func transaction(next int) string {
	order, customer := 1+rand.N(next-1), 1+rand.N(customers)
	insert := fmt.Sprintf("insert orders values (%d, %d, 'new', %d.%02d, getdate(), null)", next, customer, rand.N(500), rand.N(100))
	switch n := rand.N(20); {
	case n < 8:
		return insert
	case n < 14:
		return fmt.Sprintf(`begin tran
update orders set status = 'paid' where id = %d
update customers set balance = balance + $19.99 where id = %d
commit tran`, order, customer)
	case n < 16:
		return fmt.Sprintf("update orders set notes = 'Leave at door %d' where id = %d", rand.N(100), order)
	case n < 18:
		return fmt.Sprintf("delete orders where id = %d", order)
	case n < 19:
		return fmt.Sprintf("update orders set id = %d where id = %d", next, order)
	default:
		return "begin tran\n" + insert + "\nrollback tran"
	}
}
