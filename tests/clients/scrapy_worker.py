"""One worker of a crawl whose history is a filter. Prints the pages that it fetched.

Usage: scrapy_worker.py PACKAGE URL PAGES
"""

import sys
from collections.abc import Iterator

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response

package, url, pages = sys.argv[1:]
fetched: list[int] = []


class Pages(Spider):
    name = "pages"

    def start_requests(self) -> Iterator[Request]:
        # A data URL holds its own page, so the crawl needs no web server.
        return (Request(f"data:,{page}") for page in range(int(pages)))

    def parse(self, response: Response) -> None:
        fetched.append(int(response.body))


process = CrawlerProcess(
    {
        "REDIS_URL": url,
        "SCHEDULER": f"{package}.scheduler.Scheduler",
        "DUPEFILTER_CLASS": f"{package}.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
        # The package sends this as the capacity. Its default of 18 would give false positives.
        "CUCKOOFILTER_CAPACITY_BIT": 1_000_000,
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "ERROR",
    }
)
process.crawl(Pages)
process.start()
print("fetched", sorted(fetched))
