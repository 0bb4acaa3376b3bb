package browser

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// TestPicture makes docs/images/pipeline.png, of a pipeline under a minute and a half of writes.
func TestPicture(t *testing.T) {
	if *screenshots == "" {
		t.Skip("it runs only with -screenshots")
	}
	l := newLab(t, asesim.Options{})
	l.shop()
	l.ase(`create table order_lines (id int identity primary key, quantity int not null) lock datarows
create table payments (id int identity primary key, amount money not null) lock datarows`)
	l.start(l.file("orders", "", "tables: [customers, order*, payments]"))
	b := l.admin()
	b.click("orders")
	b.see(".page-header", "Healthy")

	done, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		for began := time.Now(); ; {
			seconds := time.Since(began).Seconds()
			err := l.sim.Run(t.Context(), fmt.Sprintf(`insert order_lines (quantity) select id from orders where id <= %d
insert payments (amount) select amount from orders where id <= 6
update orders set amount = amount + 1 where id <= 9`, int(24+10*math.Sin(seconds/7)+5*math.Sin(seconds/2.3))))
			select {
			case <-time.After(100 * time.Millisecond):
				if err == nil {
					continue
				}
			case <-done:
			}
			ended <- err
			return
		}
	}()
	time.Sleep(40 * time.Second)
	b.click("Actions for dbo.payments", "Pause")
	time.Sleep(12 * time.Second)
	b.click("Resume all")
	time.Sleep(35 * time.Second)
	b.do(chromedp.MouseClickXY(700, 10))
	b.inspect("pipeline")
	close(done)
	must(t, <-ended)
}
