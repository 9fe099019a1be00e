/* Prints SimGrid's route between every two hosts of a platform.
 *
 * usage: simgrid_routes PLATFORM.xml */
#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <simgrid/link.h>
#include <stdio.h>
#include <xbt/dynar.h>

int main(int argc, char **argv) {
    simgrid_init(&argc, argv);
    simgrid_load_platform(argv[1]);
    simgrid_run(); /* Seals the zones. */
    sg_host_t *hosts = sg_host_list();
    size_t count = sg_host_count();
    for (size_t from = 0; from < count; from++)
        for (size_t to = 0; to < count; to++) {
            xbt_dynar_t links = xbt_dynar_new(sizeof(sg_link_t), NULL);
            sg_host_get_route(hosts[from], hosts[to], links);
            printf("%s %s", sg_host_get_name(hosts[from]), sg_host_get_name(hosts[to]));
            for (unsigned long i = 0; i < xbt_dynar_length(links); i++) {
                const_sg_link_t link = *(sg_link_t *)xbt_dynar_get_ptr(links, i);
                printf(" %s,%.17g,%.17g,%d", sg_link_get_name(link), sg_link_get_bandwidth(link),
                       sg_link_get_latency(link), !sg_link_is_shared(link));
            }
            printf("\n");
            xbt_dynar_free(&links);
        }
    return 0;
}
