/** One list whose links lie in random order, so that neither a second worker nor prefetching can help a trace. */
public final class LongList extends Bench {
    private static final class Link {
        Link next;
        long value;
    }

    private Link build(int length) {
        Link[] links = new Link[length];
        for (int i = 0; i < length; i++) {
            int slot = rng.below(i + 1);
            links[i] = links[slot];
            links[slot] = new Link();
            meter.work(8);
        }
        for (int i = 1; i < length; i++) {
            links[i - 1].next = links[i];
            links[i].value = rng.nextLong();
            meter.work(8);
        }
        return links[0];
    }

    @Override
    long run() {
        Link head = build(scaled(5_000_000));
        long sum = 0;
        for (int round = 0; round < 2; round++) {
            System.gc();
            for (Link link = head; link != null; link = link.next) {
                sum = mix(sum, link.value);
                meter.work(8);
            }
            head = head.next;
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        new LongList().launch(args);
    }
}
