; Each `print` is followed by what it prints.

(define (range from to) (if (< from to) (cons from (range (+ from 1) to)) ()))
(define (map f items) (if items (cons (f (car items)) (map f (cdr items))) ()))
(define (fold f total items) (if items (fold f (f total (car items)) (cdr items)) total))
(define (repeat times f) (if (= times 0) () (begin (f times) (repeat (- times 1) f))))

; A closure keeps its frame alive.
(define (counter) (let ((count 0)) (lambda () (set! count (+ count 1)))))
(define next (counter))
(repeat 20000 (lambda (_) (next)))
(print (next) (map (lambda (n) (* n n)) (range 1 6)) '(a (b "c")) (cons 1 2))
;=> 20001 (1 4 9 16 25) (a (b c)) (1 . 2)

; A tree that lives long, while others come and go.
(define (tree depth) (if (= depth 0) () (cons (tree (- depth 1)) (tree (- depth 1)))))
(define (size node) (if node (+ 1 (+ (size (car node)) (size (cdr node)))) 0))
(define kept (tree 12))
(print (fold + 0 (map (lambda (_) (size (tree 8))) (range 0 20))) (size kept))
;=> 5100 4095

; An old vector that keeps being given young strings.
(define names (make-vector 1000))
(repeat 10000 (lambda (n) (vector-set! names (mod n 1000) (string "name-" n))))
(print (vector-ref names 7) (fold + 0 (map (lambda (n) (string-length (vector-ref names n))) (range 0 1000))))
;=> name-7 7893

; Weak references are cleared when nothing else leads to their targets, even if those form a cycle.
(define ring (list 'round))
(set-cdr! ring ring)
(define watch (weak ring))
(collect)
(print (eq? (weak-ref watch) ring))
;=> t
(set! ring ())
(collect)
(print (weak-ref watch))
;=> ()

; Four threads push on one stack without a lock.
(define stack (make-vector 1))
(define (push item)
  (let ((top (vector-ref stack 0)))
    (if (vector-swap! stack 0 top (cons item top)) item (push item))))
(define tasks (map (lambda (n) (spawn (lambda () (repeat 2000 push) (string "task-" n)))) (range 0 4)))
(print (map join tasks) (fold + 0 (vector-ref stack 0)) (size kept))
;=> (task-0 task-1 task-2 task-3) 8004000 4095
